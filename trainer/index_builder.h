#ifndef KGSERVE_TRAINER_INDEX_BUILDER_H_
#define KGSERVE_TRAINER_INDEX_BUILDER_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/store/model_file.h"
#include "trainer/progress.h"

namespace kgserve {

inline constexpr float kDefaultRecall = 0.98F;

// Builds an index of the model, and fits its effort to `recall` on questions drawn from the model's
// facts. The same model gives the same index, on any number of threads.
absl::StatusOr<Index> BuildIndex(const ModelFile& file, float recall, ThreadPool& pool);

// Gives the model an index if `recall` is below 1, or is absent and the table is large enough to
// gain.
absl::Status IndexIfWanted(ModelFile& file, std::optional<float> recall, ThreadPool& pool,
                           Progress& progress);

// One line on what the index is good for.
std::string Describe(const Index& index);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_INDEX_BUILDER_H_
