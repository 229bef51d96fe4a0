#ifndef KGSERVE_TRAINER_HOLDOUT_H_
#define KGSERVE_TRAINER_HOLDOUT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/base/random.h"
#include "core/graph/triple.h"

namespace kgserve {

struct Holdout {
  std::vector<Triple> kept;
  std::vector<Triple> held;
};

// Holds out about `wanted` of `facts` (distinct and sorted) at random, or fewer if the graph has
// too few to spare. Every entity and relation keeps a fact, and only `eligible` facts are taken.
//
// A fact goes together with its mirror images: the facts from its tail back to its head, by the
// same relation or an inverse one. Left behind, they would give the answer away.
Holdout HoldOut(std::span<const Triple> facts, int entities, int relations, int64_t wanted,
                absl::FunctionRef<bool(const Triple&)> eligible, Rng rng);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_HOLDOUT_H_
