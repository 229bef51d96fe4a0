// The models, by name.

#ifndef KGSERVE_CORE_MODELS_REGISTRY_H_
#define KGSERVE_CORE_MODELS_REGISTRY_H_

#include <memory>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/models/model.h"

namespace kgserve {

// What a model makes of a ModelSpec, beyond `dim`.
enum ModelTrait : unsigned {
  kRelationDim = 1 << 0,     // Uses `relation_dim`.
  kEncoderDropout = 1 << 1,  // Uses the three dropouts.
  kTailsOnly = 1 << 2,       // Needs `reciprocal`.
  kMatrices = 1 << 3,        // Has weights that grow with the square of `dim`, or faster.
};

struct ModelKind {
  std::string_view name;
  std::unique_ptr<Model> (*make)(const ModelSpec&);
  unsigned traits;
  // The training settings that suit it, as "key=value ...", where they differ from the defaults.
  std::string_view recipe;
};

std::span<const ModelKind> ModelKinds();

// INVALID_ARGUMENT, listing the names, if there is no such model.
absl::StatusOr<const ModelKind*> FindModelKind(std::string_view name);

// INVALID_ARGUMENT, with the reason, if the spec makes no sense for its model.
absl::StatusOr<std::unique_ptr<Model>> CreateModel(const ModelSpec& spec);

}  // namespace kgserve

#endif  // KGSERVE_CORE_MODELS_REGISTRY_H_
