#include "trainer/inherit.h"

#include <algorithm>
#include <tuple>

#include "core/base/status.h"
#include "core/kernels/rows.h"
#include "core/models/registry.h"
#include "trainer/defaults.h"

namespace kgserve {
namespace {

// For each label of `from`, its number in `to`.
std::vector<int> Renumbering(const Vocabulary& from, const Vocabulary& to) {
  std::vector<int> numbers(from.size());
  for (int id = 0; id < from.size(); ++id) numbers[id] = to.Find(from[id]);
  return numbers;
}

// 0 if its relations are not steps.
int StepWidth(const ModelSpec& spec) {
  if (!(*FindModelKind(spec.name))->Has(kStep)) return 0;
  return spec.relation_dim > 0 ? spec.relation_dim : spec.dim;
}

// Copies the first `width` values of each row that has a new number, and marks it.
void CopyRows(ConstMatrixView from, std::span<const int> numbers, int width, MatrixView to,
              std::vector<bool>::iterator copied) {
  for (int id = 0; id < from.rows; ++id) {
    if (numbers[id] == kUnknown) continue;
    Convert(from[id].first(width), to[numbers[id]]);
    copied[numbers[id]] = true;
  }
}

}  // namespace

bool SameFormula(const ModelSpec& a, const ModelSpec& b) {
  const auto formula = [](const ModelSpec& spec) {
    return std::tie(spec.name, spec.dim, spec.relation_dim, spec.distance, spec.reciprocal);
  };
  return formula(a) == formula(b);
}

absl::StatusOr<Choices> InheritChoices(const ModelFile& old, Choices choices) {
  choices.try_emplace("model", old.spec.name);
  choices.try_emplace("dim", std::to_string(old.spec.dim));
  Settings asked;
  KG_RETURN_IF_ERROR(Apply(choices, asked));
  if (asked.spec.dim != old.spec.dim)
    return InvalidArgument("--from has vectors of dim {}, so --dim must be that", old.spec.dim);
  if (asked.spec.name != old.spec.name) return choices;

  // A model records all its settings. Those that are not the defaults for its graph were chosen.
  const GraphSize graph = {old.labels.entities.size(), old.labels.relations.size(),
                           std::ssize(old.train)};
  KG_ASSIGN_OR_RETURN(const Settings usual,
                      ResolveSettings({{"model", old.spec.name}, {"dim", choices["dim"]}}, graph));
  const Choices defaults = ChoicesFromJson(ToJson(usual));
  Choices recorded = ChoicesFromJson(old.settings);
  // These were about that run, or came with files of their own.
  for (const char* key : {"epochs", "max-time", "seed", "entailment-weight"}) recorded.erase(key);
  if (recorded.contains("sampling") && recorded["sampling"] == "kbgan") {
    for (const char* key : {"sampling", "negatives", "share"}) recorded.erase(key);
  }
  for (const auto& [key, value] : recorded) {
    if (!defaults.contains(key) || defaults.at(key) != value) choices.try_emplace(key, value);
  }
  return choices;
}

Inheritance Inherit(const ModelFile& old, const Labels& labels, const ModelSpec& spec,
                    Weights& weights) {
  const bool same = SameFormula(old.spec, spec);
  Inheritance copied = {std::vector<bool>(weights.entities.rows()),
                        std::vector<bool>(weights.relations.rows())};
  const bool both_complex = old.model->layout().complex_entities &&
                            weights.entities.cols() == old.weights.entities.cols();
  CopyRows(old.weights.entities.view(), Renumbering(old.labels.entities, labels.entities),
           same || both_complex ? weights.entities.cols() : spec.dim, weights.entities.view(),
           copied.entities.begin());

  const int width =
      same ? weights.relations.cols() : std::min(StepWidth(old.spec), StepWidth(spec));
  const std::vector<int> numbers = Renumbering(old.labels.relations, labels.relations);
  const int before = old.labels.relations.size();
  const int now = labels.relations.size();
  for (int half = 0; half < (old.spec.reciprocal && spec.reciprocal ? 2 : 1); ++half) {
    CopyRows(old.weights.relations.view().Rows(half * before, before), numbers, width,
             weights.relations.view().Rows(half * now, now),
             copied.relations.begin() + ptrdiff_t{half} * now);
  }
  if (!same) return {};
  weights.dense = old.weights.dense;
  weights.statistics = old.weights.statistics;
  return copied;
}

std::vector<Triple> TrainedFacts(const ModelFile& old, const Labels& labels) {
  const std::vector<int> entities = Renumbering(old.labels.entities, labels.entities);
  const std::vector<int> relations = Renumbering(old.labels.relations, labels.relations);
  std::vector<Triple> facts;
  facts.reserve(old.train.size());
  for (const auto [head, relation, tail] : old.train)
    facts.push_back({entities[head], relations[relation], entities[tail]});
  return facts;
}

}  // namespace kgserve
