#include "trainer/defaults.h"

#include <algorithm>
#include <bit>
#include <sstream>

#include "core/base/status.h"
#include "core/models/registry.h"
#include "trainer/negatives.h"

namespace kgserve {
namespace {

Choices ParseRecipe(std::string_view recipe) {
  Choices choices;
  std::istringstream words{std::string(recipe)};
  for (std::string key, value; std::getline(words >> std::ws, key, '=') >> value;) {
    choices[key] = value;
  }
  return choices;
}

}  // namespace

absl::StatusOr<Settings> ResolveSettings(const Choices& choices, const GraphSize& graph) {
  Settings settings;
  KG_RETURN_IF_ERROR(Apply(choices, settings));
  KG_ASSIGN_OR_RETURN(const ModelKind* kind, FindModelKind(settings.spec.name));
  Choices chosen = choices;
  chosen.merge(ParseRecipe(kind->recipe));
  KG_RETURN_IF_ERROR(Apply(chosen, settings));
  const auto unless_chosen = [&]<typename T>(std::string_view key, T& field, auto value) {
    if (!chosen.contains(key)) field = static_cast<T>(value);
  };

  ModelSpec& spec = settings.spec;
  if ((kind->traits & kRelationDim) != 0) unless_chosen("relation-dim", spec.relation_dim, spec.dim);
  KG_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, CreateModel(spec));
  const bool by_product = ScoresByProduct(*model);
  const bool softmax = settings.loss == Loss::kCrossEntropy;

  if (graph.entities > 20'000 || choices.contains("negatives")) {
    unless_chosen("candidates", settings.candidates, Candidates::kSampled);
  }
  unless_chosen("negatives", settings.negatives, by_product ? 4096 : 256);
  unless_chosen("share", settings.share, by_product ? 0 : 64);
  unless_chosen("group", settings.group, softmax ? 16 : 1);
  unless_chosen("batch-size", settings.batch_size,
                std::clamp<uint64_t>(std::bit_floor<uint64_t>(graph.triples / 32), 32, 512));
  unless_chosen("patience", settings.patience, graph.triples < 20'000 ? 10 : 3);
  return settings;
}

}  // namespace kgserve
