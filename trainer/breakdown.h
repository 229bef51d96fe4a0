#ifndef KGSERVE_TRAINER_BREAKDOWN_H_
#define KGSERVE_TRAINER_BREAKDOWN_H_

#include <span>

#include "core/graph/fact_index.h"
#include "core/graph/vocabulary.h"
#include "trainer/evaluate.h"
#include "trainer/json.h"

namespace kgserve {

Json ToJson(const Metrics& metrics, int64_t triples);

// The ranks of `triples` by relation, by category, and by whether training saw a mirror image, each
// beside the baseline's. docs/training.md describes the fields.
Json BreakDown(std::span<const Triple> triples, const Ranks& ranks, const Ranks& baseline,
               const FactIndex& train, const FactIndex& valid, const Labels& labels);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_BREAKDOWN_H_
