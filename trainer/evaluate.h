// Filtered ranking, as in the link-prediction literature.
//
// Each triple is asked from both sides, and its answer is ranked among all entities except the
// question's other true answers. Ties take the mean rank. A triple with an unknown label stays in
// the count, at the rank that guessing gives.

#ifndef KGSERVE_TRAINER_EVALUATE_H_
#define KGSERVE_TRAINER_EVALUATE_H_

#include <cmath>
#include <cstdint>
#include <span>

#include "core/graph/fact_index.h"
#include "core/predict/scorer.h"

namespace kgserve {

// All zero for no ranks.
struct Metrics {
  double mrr = 0;
  double mrr_error = 0;  // Its standard error.
  double mean_rank = 0;
  double hits_at_1 = 0;
  double hits_at_3 = 0;
  double hits_at_10 = 0;
};

struct Evaluation {
  int64_t triples = 0;
  int64_t unknown_triples = 0;
  Metrics overall;
  Metrics tail;
  Metrics head;
  Metrics without_unknown;
};

// By two standard errors.
inline bool ClearlyBeats(const Metrics& a, const Metrics& b) {
  return a.mrr - b.mrr > 2 * std::hypot(a.mrr_error, b.mrr_error);
}

Metrics Summarize(std::span<const double> ranks);

// For each side, the rank of each triple's answer.
using Ranks = std::array<std::vector<double>, 2>;
using Ranker = absl::FunctionRef<std::vector<Standing>(std::span<const Scorer::RankTask>)>;

// `truth` holds every true fact, those of `triples` included.
Ranks RanksOf(Ranker ranker, std::span<const Triple> triples, const FactIndex& truth);
Ranks RanksOf(const Scorer& scorer, std::span<const Triple> triples, const FactIndex& truth);

// The same for a ranker that ignores the anchor, and orders entities by how often they answer the
// relation in `train`.
Ranks BaselineRanks(const FactIndex& train, std::span<const Triple> triples,
                    const FactIndex& truth);

Evaluation Evaluate(const Ranks& ranks, std::span<const Triple> triples);
inline Evaluation Evaluate(const Scorer& scorer, std::span<const Triple> triples,
                           const FactIndex& truth) {
  return Evaluate(RanksOf(scorer, triples, truth), triples);
}

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_EVALUATE_H_
