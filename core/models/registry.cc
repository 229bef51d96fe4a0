#include "core/models/registry.h"

#include <algorithm>
#include <array>
#include <string>

#include "core/base/status.h"
#include "core/base/text.h"
#include "fmt/format.h"

namespace kgserve {

using Factory = ModelOr(const ModelSpec&);
Factory MakeComplEx, MakeConvE, MakeDistMult, MakeHolE, MakeKg2e, MakeLinearTuckER, MakeNamDnn,
    MakeNamRmnn, MakePRotatE, MakeRescal, MakeRotatE, MakeSimplE, MakeSTransE, MakeTorusE,
    MakeTransD, MakeTransE, MakeTransH, MakeTransR, MakeTuckER;

namespace {

// clang-format off
constexpr auto kKinds = std::to_array<ModelKind>({
    {"transe", MakeTransE, kStep, {"l1", "l2"}, "loss=self-adversarial init-scale=0.03"},
    {"transh", MakeTransH, kStep, {}, "dim=128"},
    {"transr", MakeTransR, kStep | kRelationDim | kMatrices, {},
     "dim=96 learning-rate=0.006 entity-dropout=0.2"},
    {"transd", MakeTransD, kStep, {}, "dim=128"},
    {"stranse", MakeSTransE, kStep | kRelationDim | kMatrices, {},
     "dim=96 learning-rate=0.006 entity-dropout=0.2"},
    {"toruse", MakeTorusE, 0, {"l1", "l2", "el2"},
     "dim=64 learning-rate=0.01 init=uniform init-scale=0.5"},
    {"kg2e", MakeKg2e, kStep, {"kl", "el"}, "dim=64"},
    {"rotate", MakeRotatE, 0, {"moduli", "l2"}, "loss=self-adversarial init-scale=0.03"},
    {"protate", MakePRotatE, 0, {}, "loss=self-adversarial init=uniform init-scale=0.5"},
    {"rescal", MakeRescal, kBilinear | kMatrices, {},
     "dim=128 penalty=dura optimizer=adagrad learning-rate=0.1 init-scale=0.05"},
    {"distmult", MakeDistMult, kBilinear, {}, ""},
    {"complex", MakeComplEx, kBilinear | kConjugates, {}, ""},
    {"hole", MakeHolE, kBilinear, {}, ""},
    {"simple", MakeSimplE, kBilinear, {}, ""},
    {"tucker-linear", MakeLinearTuckER, kBilinear | kRelationDim | kMatrices, {},
     "dim=128 relation-dim=32 penalty=dura optimizer=adagrad learning-rate=0.1 init-scale=0.05"},
    {"tucker", MakeTuckER, kNetwork | kRelationDim | kMatrices, {},
     "dim=128 relation-dim=32 learning-rate=0.01 "
     "input-dropout=0.3 hidden-dropout=0.1 output-dropout=0.3"},
    {"conve", MakeConvE, kNetwork | kMatrices, {},
     "dim=128 learning-rate=0.01 input-dropout=0.2 hidden-dropout=0.2 output-dropout=0.3"},
    {"nam-dnn", MakeNamDnn, kNetwork | kRelationDim | kMatrices, {},
     "relation-dim=64 input-dropout=0.2 hidden-dropout=0.2"},
    {"nam-rmnn", MakeNamRmnn, kNetwork | kRelationDim | kMatrices, {},
     "relation-dim=64 input-dropout=0.2 hidden-dropout=0.2"},
});
// clang-format on

// These keep every size of a Layout within an int, and a row within what the scan can sum.
constexpr int kMaxDim = 16384;
constexpr int kMaxMatrixDim = 1024;

}  // namespace

std::span<const ModelKind> ModelKinds() { return kKinds; }

absl::StatusOr<const ModelKind*> FindModelKind(std::string_view name) {
  std::string names;
  for (const ModelKind& kind : kKinds) {
    if (kind.name == name) return &kind;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", kind.name);
  }
  return InvalidArgument("there is no model {}; the models are {}", Quoted(name), names);
}

ModelOr CreateModel(ModelSpec spec) {
  KG_ASSIGN_OR_RETURN(const ModelKind* kind, FindModelKind(spec.name));
  const int max_dim = kind->Has(kMatrices) ? kMaxMatrixDim : kMaxDim;
  if (spec.dim < 1 || spec.dim > max_dim) {
    return InvalidArgument("{} needs a dim from 1 to {}", spec.name, max_dim);
  }
  if (kind->Has(kRelationDim) && (spec.relation_dim < 1 || spec.relation_dim > max_dim)) {
    return InvalidArgument("{} needs a relation-dim from 1 to {}", spec.name, max_dim);
  }
  if (!kind->Has(kRelationDim) && spec.relation_dim != 0) {
    return InvalidArgument("{} has no relation-dim: its relations follow dim", spec.name);
  }
  if (!kind->Has(kNetwork) &&
      std::max({spec.input_dropout, spec.hidden_dropout, spec.output_dropout}) > 0) {
    return InvalidArgument("{} has no layers for input-, hidden- or output-dropout", spec.name);
  }
  if (kind->Has(kNetwork) && !spec.reciprocal) {
    return InvalidArgument("{} needs reciprocal relations: it has no head query", spec.name);
  }
  if (spec.distance.empty()) spec.distance = kind->distances[0];
  if (std::ranges::count(kind->distances, spec.distance) == 0) {
    const auto* end = std::ranges::find(kind->distances, "");
    if (end == kind->distances.begin())
      return InvalidArgument("{} has no choice of distance", spec.name);
    return InvalidArgument("{} has the distances {}", spec.name,
                           fmt::join(kind->distances.begin(), end, ", "));
  }
  return kind->make(spec);
}

}  // namespace kgserve
