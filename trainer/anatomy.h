// What the weights of some models show by themselves. Each gives null where it does not apply.

#ifndef KGSERVE_TRAINER_ANATOMY_H_
#define KGSERVE_TRAINER_ANATOMY_H_

#include "core/graph/fact_index.h"
#include "core/store/model_file.h"
#include "trainer/json.h"

namespace kgserve {

// RotatE: for the strongest symmetries, inversions and compositions in `train`, a histogram of the
// turn around each. It is a whole number of circles where the model has learned the pattern.
Json PhaseHistograms(const ModelFile& file, const FactIndex& train, ThreadPool& pool);

// Non-negative entities with types: a heat map of some entities of the commonest types, and the
// mean entropy of the types among each dimension's top entities (Ding et al., 2018).
Json DimensionsByType(const ModelFile& file);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_ANATOMY_H_
