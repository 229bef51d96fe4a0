#ifndef KGSERVE_TRAINER_INDEX_COST_H_
#define KGSERVE_TRAINER_INDEX_COST_H_

#include <span>

#include "trainer/evaluate.h"

namespace kgserve {

struct IndexCost {
  Ranks ranks;
  double recall = 0;         // Of the exact top k.
  double indexed_share = 0;  // Of the questions, those that the index answered.
};

// Evaluates the lists of k answers that `search` gives. An answer on its list has its place there.
// One that an exact search would have listed, but the index lost, is ranked at chance. Any other
// keeps its exact rank.
IndexCost EvaluateSearch(const Scorer& scorer, Search search, int k,
                         std::span<const Triple> triples, const FactIndex& truth, float effort = 1);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_INDEX_COST_H_
