// Replacing a model that servers may be watching. Beside M.kge, M.kge.previous is the one before
// it, and M.kge.rejected the last that was refused or rolled back. Servers ignore both.

#ifndef KGSERVE_TRAINER_PUBLISH_H_
#define KGSERVE_TRAINER_PUBLISH_H_

#include <optional>
#include <string>

#include "core/store/model_file.h"
#include "trainer/evaluate.h"

namespace kgserve {

inline std::string RejectedPath(const std::string& path) { return path + ".rejected"; }

struct Publication {
  std::optional<double> min_mrr;
  bool keep_previous = false;

  // FAILED_PRECONDITION if a model that validates so is not to be served.
  absl::Status Judge(const Evaluation& validation) const;

  // Writes `path`, or its RejectedPath if the model is not `worthy`. Returns the version. `rows` is
  // as for SaveModel.
  absl::StatusOr<std::string> Save(const ModelFile& file, const std::string& path, bool worthy,
                                   ThreadPool& pool, const RowSource& rows = {}) const;
};

// Saves `file` over the one that it was loaded from, unless another has been published there since.
absl::StatusOr<std::string> Rewrite(const ModelFile& file, const std::string& path,
                                    ThreadPool& pool);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_PUBLISH_H_
