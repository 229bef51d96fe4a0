#include "core/evidence/miner.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/base/reservoir.h"
#include "core/evidence/path_finder.h"

namespace kgserve {
namespace {

constexpr double kSparseDegree = 10;
constexpr int64_t kTotalWork = 500'000'000;
constexpr int64_t kLeastWork = 100'000;
constexpr int64_t kMostWork = 20'000'000;

// Keeps the `most` rules of the highest worth, in their own order.
std::vector<PathRule> BestOf(std::vector<std::pair<double, PathRule>> scored, size_t most) {
  std::ranges::sort(scored, std::greater());
  std::vector<PathRule> rules;
  for (const auto& [worth, rule] : std::span(scored).first(std::min(most, scored.size())))
    rules.push_back(rule);
  std::ranges::sort(rules);
  return rules;
}

class Miner {
 public:
  Miner(const FactIndex& facts, const MiningPlan& plan)
      : facts_(facts), plan_(plan), log_fans_(2 * static_cast<size_t>(facts.relations())) {
    for (int relation = 0; relation < facts.relations(); ++relation)
      samples_.emplace_back(plan.facts, Rng(relation));
    for (const Side side : kSides) {
      facts.ForEachQuestion(side, [&](const Question& question, std::span<const int> answers) {
        const auto fan = static_cast<double>(answers.size());
        log_fans_[WayOf(question)] +=
            fan * std::log(fan) / static_cast<double>(facts.SizeOf(question.relation));
        if (side == Side::kHead) return;
        for (const int tail : answers) samples_[question.relation].Offer(Completed(question, tail));
      });
    }
  }

  // Different relations may be mined at once.
  std::vector<PathRule> Mine(int relation) {
    std::vector<Triple>& sample = samples_[relation].items();
    Rng(relation).Shuffle(sample);
    PathFinder finder(facts_, plan_.longest);
    absl::flat_hash_map<decltype(Path::ways), int> joined;
    int64_t work = 0;
    for (auto fact = sample.begin(); fact != sample.end() && work < plan_.work; ++fact) {
      for (const Path& path : finder.Between(fact->head, fact->tail, work)) ++joined[path.ways];
    }

    std::vector<PathRule> rules;
    for (const Side side : kSides) {
      std::vector<std::pair<double, PathRule>> promising;
      for (const auto& [ways, pairs] : joined) {
        const PathRule rule = {WayOf(relation, side),
                               side == Side::kTail ? Path{ways} : Path{ways}.Backwards()};
        if (pairs >= plan_.least_support &&
            rule.path != Path{{rule.conclusion, kUnknown, kUnknown, kUnknown, kUnknown}})
          promising.emplace_back(Promise(rule.path, pairs), rule);
      }
      std::ranges::copy(Test(BestOf(std::move(promising), plan_.candidates), sample, side),
                        std::back_inserter(rules));
    }
    return rules;
  }

 private:
  // A path that fans out widely joins many pairs by chance.
  double Promise(const Path& path, int pairs) const {
    double promise = 2 * std::log(pairs);
    for (int i = 0; i < path.length(); ++i) promise -= log_fans_[path.ways[i]] / 2;
    return promise;
  }

  std::vector<PathRule> Test(std::vector<PathRule> rules, std::span<const Triple> sample,
                             Side side) const {
    const RuleTrie trie(rules);
    Walker walker(facts_, plan_.limits);
    std::vector<double> coverage(rules.size());
    absl::flat_hash_set<int> anchors;
    std::vector<int> reached;
    int64_t work = 0;
    for (auto fact = sample.begin(); fact != sample.end() && work < plan_.work; ++fact) {
      const Question question = QuestionOf(*fact, side);
      if (!anchors.insert(question.anchor).second) continue;
      const std::span<const int> answers = facts_.Answers(question);
      work += walker.Walk(
          Origin::Of(question.anchor, facts_), trie,
          [&](int rule, std::span<const Walker::Step> ends) {
            reached.clear();
            for (const Walker::Step& end : ends) reached.push_back(end.entity);
            std::ranges::sort(reached);
            reached.erase(std::unique(reached.begin(), reached.end()), reached.end());
            const auto right = static_cast<int>(std::ranges::count_if(
                reached, [&](int entity) { return std::ranges::binary_search(answers, entity); }));
            rules[rule].tested += static_cast<int>(reached.size());
            rules[rule].support += right;
            coverage[rule] += right / static_cast<double>(answers.size());
          });
    }
    std::vector<std::pair<double, PathRule>> useful;
    for (size_t i = 0; i < rules.size(); ++i) {
      if (rules[i].support >= plan_.least_support)
        useful.emplace_back(coverage[i] * rules[i].Confidence(), rules[i]);
    }
    return BestOf(std::move(useful), plan_.rules);
  }

  const FactIndex& facts_;
  const MiningPlan& plan_;
  std::vector<Reservoir<Triple>> samples_;
  std::vector<double>
      log_fans_;  // By way: the mean, over its facts, of the log of their number of siblings.
};

}  // namespace

MiningPlan MiningPlan::For(const FactIndex& facts) {
  const bool sparse = 2 * static_cast<double>(facts.size()) < kSparseDegree * facts.entities();
  // The work follows the size of the graph, up to a point.
  const int64_t total = std::min(kTotalWork, 2000 * facts.size());
  return {.longest = sparse ? 5 : 3,
          .candidates = sparse ? 1000U : 120U,
          .rules = sparse ? 300U : 36U,
          .least_support = 2,
          .facts = 10'000,
          .work = std::clamp(total / 3 / facts.relations(), kLeastWork, kMostWork)};
}

MiningPlan MiningPlan::Exhaustive() {
  return {1, SIZE_MAX, SIZE_MAX, 1, SIZE_MAX, INT64_MAX, {SIZE_MAX, SIZE_MAX, INT64_MAX}};
}

std::vector<PathRule> MineRules(const FactIndex& facts, const MiningPlan& plan, ThreadPool& pool) {
  Miner miner(facts, plan);
  std::vector<std::vector<PathRule>> by_relation(facts.relations());
  pool.ParallelFor(facts.relations(),
                   [&](int relation) { by_relation[relation] = miner.Mine(relation); });
  std::vector<PathRule> rules;
  for (const std::vector<PathRule>& some : by_relation)
    rules.insert(rules.end(), some.begin(), some.end());
  return rules;
}

}  // namespace kgserve
