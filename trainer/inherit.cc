#include "trainer/inherit.h"

#include <algorithm>
#include <tuple>

#include "core/base/status.h"
#include "core/kernels/rows.h"
#include "core/models/registry.h"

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

absl::StatusOr<Choices> InheritedChoices(const ModelFile& old, const Choices& choices) {
  Settings asked = {.spec = old.spec};
  KG_RETURN_IF_ERROR(Apply(choices, asked));
  if (asked.spec.dim != old.spec.dim)
    return InvalidArgument("--from has vectors of dim {}, so --dim must be that", old.spec.dim);
  if (asked.spec.name != old.spec.name) return Choices{{"dim", std::to_string(old.spec.dim)}};

  Choices inherited = ChoicesFromJson(old.choices);
  // These were about that run, or came with files of their own.
  for (const char* key : {"epochs", "max-time", "warmup", "seed", "entailment-weight"})
    inherited.erase(key);
  if (inherited.contains("sampling") && inherited["sampling"] == "kbgan") {
    for (const char* key : {"sampling", "negatives"}) inherited.erase(key);
  }
  for (const auto& [key, value] : ChoicesFromJson(ToJson({.spec = old.spec}))) {
    for (const char* shape : {"model", "dim", "relation-dim", "distance", "reciprocal"}) {
      if (key == shape) inherited[key] = value;
    }
  }
  return inherited;
}

Inheritance Inherit(const ModelFile& old, const Labels& labels, const ModelSpec& spec,
                    Weights& weights) {
  const bool same = SameFormula(old.spec, spec);
  Inheritance copied = {std::vector<bool>(weights.entities.rows()),
                        std::vector<bool>(weights.relations.rows())};
  const bool both_complex =
      old.model->layout().complex_entities && (*CreateModel(spec))->layout().complex_entities;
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
  std::erase_if(facts, [](const Triple& fact) { return fact.HasUnknown(); });
  return facts;
}

}  // namespace kgserve
