// The models, by name.

#ifndef KGSERVE_CORE_MODELS_REGISTRY_H_
#define KGSERVE_CORE_MODELS_REGISTRY_H_

#include <array>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/models/model.h"

namespace kgserve {

enum ModelTrait : unsigned {
  kRelationDim = 1 << 0,  // Uses ModelSpec::relation_dim.
  kNetwork = 1 << 1,      // Has layers, with their three dropouts, and no head query of its own.
  kMatrices = 1 << 2,     // Has weights that grow with the square of `dim`, or faster.
  kBilinear = 1 << 3,     // Its score is linear in the relation's row.
  kStep = 1 << 4,         // Its relation's row begins with a step from head to tail.
  kConjugates = 1 << 5,   // Its relations are complex vectors, and the conjugate is the inverse.
};

struct ModelKind {
  std::string_view name;
  ModelOr (*make)(const ModelSpec&);
  unsigned traits;
  // The values of ModelSpec::distance, if it has any. The first is the default.
  std::array<std::string_view, 3> distances;
  // The training settings that suit it, as "key=value ...", where they differ from the defaults.
  std::string_view recipe;

  bool Has(ModelTrait trait) const { return (traits & trait) != 0; }
};

std::span<const ModelKind> ModelKinds();

// INVALID_ARGUMENT, listing the names, if there is no such model.
absl::StatusOr<const ModelKind*> FindModelKind(std::string_view name);

ModelOr CreateModel(ModelSpec spec);

}  // namespace kgserve

#endif  // KGSERVE_CORE_MODELS_REGISTRY_H_
