#include "trainer/defaults.h"

#include <algorithm>
#include <bit>
#include <sstream>

#include "core/base/status.h"
#include "core/models/registry.h"
#include "trainer/negatives.h"

namespace kgserve {
namespace {

// In entities.
constexpr int kSmallGraph = 5'000;
constexpr int kHugeGraph = 200'000;

// The fewer facts an entity has, the more its vector needs holding back.
float PenaltyWeightFor(const GraphSize& graph) {
  const int64_t facts_each = graph.triples / graph.entities;
  if (facts_each < 5) return 0.08F;
  return facts_each >= 25 || graph.entities < kSmallGraph ? 0.01F : 0.05F;
}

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

  // The figures here and in the recipes were chosen on the validation splits of public graphs.
  const bool small = graph.entities < kSmallGraph;
  ModelSpec& spec = settings.spec;
  unless_chosen("dim", spec.dim, small || graph.entities > kHugeGraph ? 128 : 256);
  if ((kind->traits & kRelationDim) != 0)
    unless_chosen("relation-dim", spec.relation_dim, spec.dim);
  KG_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, CreateModel(spec));

  const bool by_product = ScoresByProduct(*model);
  if (!small || choices.contains("negatives")) {
    unless_chosen("candidates", settings.candidates, Candidates::kSampled);
  }
  unless_chosen("negatives", settings.negatives, by_product ? 2048 : 256);
  unless_chosen("share", settings.share, by_product ? 0 : 64);
  unless_chosen("group", settings.group, settings.loss == Loss::kCrossEntropy ? 16 : 1);
  unless_chosen("penalty-weight", settings.penalty_weight, PenaltyWeightFor(graph));
  unless_chosen("learning-rate", settings.learning_rate,
                settings.optimizer == Optimizer::kAdam ? 0.003 : 0.3);
  unless_chosen("batch-size", settings.batch_size,
                std::clamp<uint64_t>(std::bit_floor<uint64_t>(graph.triples / 32), 32, 512));
  // A small validation set is noisy, and a small graph's rounds are cheap.
  unless_chosen("patience", settings.patience, small ? 10 : 3);
  return settings;
}

}  // namespace kgserve
