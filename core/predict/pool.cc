#include "core/predict/pool.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "core/evidence/clues.h"
#include "core/evidence/features.h"
#include "core/evidence/ranker.h"
#include "core/kernels/rows.h"

namespace kgserve {
namespace {

void DescribeScores(std::span<const Match> best, Pool& pool) {
  float total = 0;
  for (const Match& match : best) total += std::exp(match.score - best[0].score);
  for (int i = 0; i < std::ssize(pool.matches); ++i) {
    const Row row = pool.features[i];
    row[feature::kOne] = 1;
    row[feature::kScore] = pool.matches[i].score;
    row[feature::kGapToBest] = pool.matches[i].score - best[0].score;
    row[feature::kLogShare] = row[feature::kGapToBest] - std::log(total);
    row[feature::kRank] = std::log(1 + static_cast<float>(std::min(i, Pool::kTop)));
  }
}

void AddGaps(int of, int gap, Pool& pool) {
  float top = -INFINITY;
  for (int i = 0; i < static_cast<int>(pool.members); ++i)
    top = std::max(top, pool.features[i][of]);
  for (int i = 0; i < std::ssize(pool.matches); ++i)
    pool.features[i][gap] = pool.features[i][of] - top;
}

}  // namespace

Pool Pool::Gather(const Scorer& scorer, const RuleBook& book, const Scorer::TopKTask& task,
                  const Origin& origin, std::span<const Match> best,
                  std::span<const Match> others) {
  Pool pool = {WayOf(task.question), {best.begin(), best.end()}};
  if (best.empty()) return pool;
  const Clues clues(book, origin, pool.way);
  absl::flat_hash_set<int> taken(2 * kSize);
  for (const Match& match : best) taken.insert(match.entity);
  for (const int entity : clues.Suggest(kSize - kTop, [&](int entity) {
         return task.filter.Allows(entity) && taken.insert(entity).second;
       }))
    pool.matches.push_back({entity, 0});
  scorer.Score({{{task.question, std::span(pool.matches).subspan(best.size()), task.row}}});
  pool.members = pool.matches.size();
  std::ranges::copy_if(others, std::back_inserter(pool.matches),
                       [&](const Match& match) { return !taken.contains(match.entity); });

  pool.features
      .Resize(DivideRoundingUp<int>(static_cast<int>(pool.matches.size()), kSize) * kSize,
              feature::kCount)
      .Zero();
  DescribeScores(best, pool);
  const std::vector<float> reverse = scorer.ScoreInReverse(task, pool.matches);
  for (int i = 0; i < std::ssize(pool.matches); ++i) {
    pool.features[i][feature::kReverseScore] = reverse[i];
    clues.Describe(pool.matches[i].entity, pool.features[i]);
  }
  AddGaps(feature::kReverseScore, feature::kReverseGap, pool);
  AddGaps(feature::kAnyRule, feature::kAnyRuleGap, pool);
  AddGaps(feature::kSpread, feature::kSpreadGap, pool);
  return pool;
}

std::vector<float> Pool::Judge(const RankerWeights& weights) {
  if (matches.empty()) return {};
  if (weights.scaling.rows() > 0) Standardize(weights.scaling, features.view());
  thread_local RankerPass pass;
  const Row logits = pass.Forward(weights, way, features.view());
  std::vector<float> shares(logits.begin(), logits.begin() + std::ssize(matches));
  // Training leaves the level of a question's logits free, and calibration must not go by it.
  const float top = Max(logits.first(members));
  Affine(1, -top - std::log(Exponentiate(1, -top, logits.first(members))), shares);
  return shares;
}

void ForEachPool(const Scorer& scorer, const RuleBook& book, std::span<const Question> questions,
                 ThreadPool& threads, absl::FunctionRef<void(size_t, Pool&)> visit) {
  constexpr size_t kChunk = 4096;
  for (size_t first = 0; first < questions.size(); first += kChunk) {
    std::vector<Scorer::TopKTask> tasks;
    for (const Question& question :
         questions.subspan(first, std::min(kChunk, questions.size() - first)))
      tasks.push_back({question, FilterFor(question, book.facts(), false), Pool::kTop});
    const std::vector<Ranking> rankings = scorer.TopK(tasks);
    threads.ParallelFor(static_cast<int>(tasks.size()), [&](int i) {
      Pool pool =
          Pool::Gather(scorer, book, tasks[i], Origin::Of(tasks[i].question.anchor, book.facts()),
                       rankings[i].matches);
      visit(first + i, pool);
    });
  }
}

std::vector<Match> Leaders(std::span<const Match> matches, std::span<const float> logits,
                           size_t most) {
  std::vector<Match> leaders;
  for (size_t i = 0; i < matches.size(); ++i) leaders.push_back({matches[i].entity, logits[i]});
  KeepBest(most, leaders);
  return leaders;
}

}  // namespace kgserve
