#ifndef KGSERVE_TRAINER_DURA_H_
#define KGSERVE_TRAINER_DURA_H_

#include <optional>
#include <span>
#include <vector>

#include "core/graph/fact_index.h"
#include "trainer/query_batch.h"

namespace kgserve {

// DURA (Zhang et al., 2020) is a (‖h‖² + ‖t‖²) + b (‖h M‖² + ‖M t‖²) for each score h M t. The
// entity table works out the first term, and this the second. Belongs to one lane.
//
// h M is the query. M t is not the query of the other side, which has a matrix of its own under
// reciprocal relations, so it takes a pass of its own. A network has no M, and counts its query
// twice.
class Dura {
 public:
  static constexpr float kEntityWeight = 0.5F;
  static constexpr float kQueryWeight = 1.5F;

  Dura(Learner& learner, int lane);

  // `batch` has encoded the examples, and has yet to go backward. Adds the gradient of the penalty,
  // times `scale` and each example's weight, and returns the penalty.
  double Add(std::span<const Example> examples, const FactIndex& facts, float scale,
             QueryBatch& batch, Rng& rng);

 private:
  float weight_;
  std::optional<QueryBatch> duals_;
  std::vector<Example> mirrors_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_DURA_H_
