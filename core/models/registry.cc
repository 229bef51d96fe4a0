#include "core/models/registry.h"

#include <algorithm>
#include <array>
#include <string>

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {

using Factory = std::unique_ptr<Model>(const ModelSpec&);
Factory MakeComplEx, MakeRotatE, MakeTransR, MakeTuckER;

namespace {

constexpr auto kKinds = std::to_array<ModelKind>({
    {"complex", MakeComplEx, 0, ""},
    {"rotate", MakeRotatE, 0,
     "reciprocal=false candidates=sampled loss=self-adversarial penalty=none optimizer=adam "
     "margin=6 init-scale=0.03"},
    {"transr", MakeTransR, kRelationDim | kMatrices,
     "dim=96 reciprocal=false candidates=sampled penalty=l2 penalty-weight=0.003 learning-rate=0.1 "
     "init-scale=0.1"},
    {"tucker", MakeTuckER, kRelationDim | kEncoderDropout | kTailsOnly | kMatrices,
     "dim=128 relation-dim=32 penalty=none optimizer=adam learning-rate=0.01 init-scale=0.05 "
     "input-dropout=0.3 hidden-dropout=0.1 output-dropout=0.3"},
});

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

absl::StatusOr<std::unique_ptr<Model>> CreateModel(const ModelSpec& spec) {
  KG_ASSIGN_OR_RETURN(const ModelKind* kind, FindModelKind(spec.name));
  const auto has = [&](ModelTrait trait) { return (kind->traits & trait) != 0; };
  const int max_dim = has(kMatrices) ? kMaxMatrixDim : kMaxDim;
  if (spec.dim < 1 || spec.dim > max_dim) {
    return InvalidArgument("{} needs a dim from 1 to {}", spec.name, max_dim);
  }
  if (has(kRelationDim) && (spec.relation_dim < 1 || spec.relation_dim > max_dim)) {
    return InvalidArgument("{} needs a relation-dim from 1 to {}", spec.name, max_dim);
  }
  if (!has(kRelationDim) && spec.relation_dim != 0) {
    return InvalidArgument("{} has no relation-dim: its relations follow dim", spec.name);
  }
  if (!has(kEncoderDropout) &&
      std::max({spec.input_dropout, spec.hidden_dropout, spec.output_dropout}) > 0) {
    return InvalidArgument("{} has no layers for input-, hidden- or output-dropout", spec.name);
  }
  if (has(kTailsOnly) && !spec.reciprocal) {
    return InvalidArgument("{} needs reciprocal relations: it has no head query", spec.name);
  }
  return kind->make(spec);
}

}  // namespace kgserve
