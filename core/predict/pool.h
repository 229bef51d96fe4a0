#ifndef KGSERVE_CORE_PREDICT_POOL_H_
#define KGSERVE_CORE_PREDICT_POOL_H_

#include <span>
#include <vector>

#include "core/evidence/rule_book.h"
#include "core/predict/scorer.h"
#include "core/store/evidence.h"

namespace kgserve {

// The candidates that the ranker puts in order: the embedding's best unknown answers to a question,
// and the best others that rules reach.
struct Pool {
  static constexpr int kTop = 100;
  static constexpr int kSize = 128;

  // `best` is what `task` found: up to kTop, under FilterFor alone. `others` are guests, which are
  // described like the rest but change nothing about them.
  static Pool Gather(const Scorer& scorer, const RuleBook& book, const Scorer::TopKTask& task,
                     const Origin& origin, std::span<const Match> best,
                     std::span<const Match> others = {});

  // The logits of the matches, as logs of the members' softmax. If the weights have a scaling, it
  // is applied to the features for good.
  std::vector<float> Judge(const RankerWeights& weights);

  int way;
  std::vector<Match> matches;  // With the embedding's scores. The guests come last.
  size_t members = 0;          // Those before the guests.
  Matrix features = {};        // A row for each match, and rows of zeros up to a multiple of kSize.
};

// Shows `visit` the pool of each question, with its index, from several threads at once.
void ForEachPool(const Scorer& scorer, const RuleBook& book, std::span<const Question> questions,
                 ThreadPool& threads, absl::FunctionRef<void(size_t, Pool&)> visit);

// The best of a pool's members by their logits, as a Field wants them.
std::vector<Match> Leaders(std::span<const Match> matches, std::span<const float> logits,
                           size_t most);

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_POOL_H_
