#ifndef KGSERVE_TRAINER_EFFORT_H_
#define KGSERVE_TRAINER_EFFORT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "core/search/planner.h"

namespace kgserve {

// What it would take to find each of a query's true answers, best first.
struct Needs {
  std::vector<Effort> answers;
  int64_t excluded;  // By the query's filter.
};

// The effort that finds `recall` of the queries' best k answers for the least work. If none does,
// one that is more work than an exact search.
Effort CheapestEffort(std::span<const Needs> queries, int k, double recall, const Planner& planner);

// The share of the first k of `truth` that is among the first k of `found`; 1 if there are none.
double Recall(std::span<const Match> found, std::span<const Match> truth, int k);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_EFFORT_H_
