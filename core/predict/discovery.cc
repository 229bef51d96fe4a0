#include "core/predict/discovery.h"

#include <algorithm>
#include <numeric>

#include "core/predict/features.h"

namespace kgserve {

Discovery::Discovery(const Predictor& predictor, Options options)
    : predictor_(predictor), options_(std::move(options)) {
  if (!options_.relations.empty()) return;
  options_.relations.resize(predictor.known().relations());
  std::iota(options_.relations.begin(), options_.relations.end(), 0);
}

std::optional<float> Discovery::Confidence(const Fact& fact) const {
  return Chance(predictor_.file().calibration.discovery, fact.logit);
}

int Discovery::Step(size_t most) {
  if (prospects_.empty())
    prospects_ = predictor_.directory().roles().Prospects(options_.relations[next_relation_++]);
  const FactIndex& known = predictor_.known();
  const int relation = options_.relations[next_relation_ - 1];
  const auto asked = std::span(prospects_).last(std::min(most, prospects_.size()));
  std::vector<Scorer::TopKTask> tasks;
  for (const Roles::Prospect& prospect : asked) {
    const Question question = {prospect.entity, relation, Side::kTail};
    tasks.push_back({question, FilterFor(question, known, false), Field::kSize, options_.search});
  }
  const std::vector<Ranking> rankings = predictor_.scorer().TopK(tasks);

  for (size_t i = 0; i < asked.size(); ++i) {
    exact_ &= rankings[i].exact;
    if (rankings[i].matches.empty()) continue;
    const Field field(rankings[i].matches, tasks[i].filter.excluded.size(), asked[i].affinity);
    Descent descent(field, predictor_.file().calibration.discovery, relation);
    for (const auto [tail, score] : rankings[i].matches) {
      const float logit = descent.To(score);
      const Fact fact = {{asked[i].entity, relation, tail}, score, logit};
      if (!(logit >= floor_) || Confidence(fact).value_or(1) < options_.min_confidence) break;
      if (!options_.exclude_linked || known.Links(fact.triple.head, tail).empty())
        facts_.push_back(fact);
      if (std::ssize(facts_) == 2 * int64_t{options_.limit}) Trim();
    }
  }
  prospects_.resize(prospects_.size() - asked.size());
  if (done()) Trim();
  return static_cast<int>(tasks.size());
}

void Discovery::Trim() {
  std::ranges::sort(facts_, {}, [](const Fact& fact) {
    return std::tuple(-fact.logit, -fact.score, fact.triple);
  });
  if (std::ssize(facts_) < options_.limit) return;
  facts_.resize(options_.limit);
  floor_ = facts_.back().logit;
}

}  // namespace kgserve
