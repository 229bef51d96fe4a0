#ifndef KGSERVE_TRAINER_TRIAL_LOG_H_
#define KGSERVE_TRAINER_TRIAL_LOG_H_

#include <array>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/store/model_file.h"
#include "trainer/json.h"
#include "trainer/settings.h"

namespace kgserve {

// One training run of a search.
struct Trial {
  int trial = 0;
  std::string outcome = "finished";  // Or "stopped", if it was weak or out of time; or "failed".
  double mrr = 0;                    // The best on validation.
  double epochs = 0;
  double seconds = 0;
  Choices settings = {};
  bool best = false;  // So far, and so written.
  std::string error = {};

  std::vector<double> point = {};                    // In the search space. Empty for the defaults.
  std::vector<std::array<double, 2>> progress = {};  // Seconds, and the best MRR by then.
  std::string search = {};                           // A hash of the input and the fixed settings.
};

void to_json(Json& json, const Trial& trial);  // NOLINT(readability-identifier-naming)

// A model names the search that found it in its metrics. For any other model that is empty.
void MarkAsFound(const Trial& trial, ModelFile& file);
std::string SearchOf(const ModelFile& file);

// The trials of the search that makes a model, a line of JSON each, in a file beside it.
class TrialLog {
 public:
  explicit TrialLog(const std::string& model) : path_(model + ".trials.jsonl") {}

  const std::string& path() const { return path_; }
  absl::StatusOr<std::vector<Trial>> Read() const;
  // Replaces the file atomically, so that no line is ever half written.
  absl::Status Write(const std::vector<Trial>& trials) const;

 private:
  std::string path_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_TRIAL_LOG_H_
