// Models in other programs' layouts. docs/import.md describes them.

#ifndef KGSERVE_TRAINER_FOREIGN_MODEL_H_
#define KGSERVE_TRAINER_FOREIGN_MODEL_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/store/model_file.h"

namespace kgserve {

// Each of the optional parts overrides what the folder says, or says what it does not.
struct ForeignSource {
  std::string folder;
  std::string layout;  // "dglke", "rotate" or "npy".
  std::string model = {};
  std::string distance = {};
  std::optional<float> gamma = {};
  std::string data = {};  // The folder of the id maps.
};

// A model with labels and weights, and no facts.
absl::StatusOr<ModelFile> ReadForeignModel(const ForeignSource& source, ThreadPool& pool);

// Writes the npy layout into a folder that exists.
absl::Status WriteNpyModel(const ModelFile& file, const std::string& folder);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_FOREIGN_MODEL_H_
