#ifndef KGSERVE_CORE_PREDICT_PREDICTOR_H_
#define KGSERVE_CORE_PREDICT_PREDICTOR_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/graph/fact_index.h"
#include "core/predict/scorer.h"
#include "core/store/model_file.h"

namespace kgserve {

struct LabelledTriple {
  std::string_view head;
  std::string_view relation;
  std::string_view tail;
};

// A loaded model: labels in, answers out. Immutable, and so thread-safe.
//
// Calls take batches and give one result for each item, in order. An unknown label is NOT_FOUND
// and a malformed item INVALID_ARGUMENT; either fails that item alone.
class Predictor {
 public:
  struct Request {
    LabelledTriple pattern;  // The head or the tail is empty.
    int k = 10;
    // Whatever this says, the entity asked about is left out unless the relation has self-loops.
    bool include_known = false;
    std::vector<std::string_view> candidates = {};  // Empty means all entities.
    Search search = Search::kAuto;
    float effort = 1;  // Multiplies the index's fitted effort.
  };
  struct Answer {
    std::string_view label;  // Lives as long as the predictor.
    float score;
    bool known;
  };
  struct Answers {
    std::vector<Answer> best;
    bool exact = true;
  };
  struct Verdict {
    float score;
    bool known;
  };

  // `pool` must outlive the predictor.
  static absl::StatusOr<std::unique_ptr<Predictor>> Load(const std::string& path, ThreadPool& pool);
  Predictor(ModelFile file, ThreadPool& pool);

  // Without its facts, which are in known().
  const ModelFile& file() const { return file_; }
  const FactIndex& known() const { return known_; }

  std::vector<absl::StatusOr<Answers>> Predict(std::span<const Request> requests) const;
  std::vector<absl::StatusOr<Verdict>> Score(std::span<const LabelledTriple> triples) const;

 private:
  // The task borrows `candidates`, which this fills.
  absl::StatusOr<Scorer::TopKTask> Resolve(const Request& request,
                                           std::vector<int>& candidates) const;
  absl::StatusOr<Triple> Resolve(const LabelledTriple& triple) const;

  ModelFile file_;
  const FactIndex known_;
  Scorer scorer_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_PREDICTOR_H_
