#ifndef KGSERVE_TRAINER_PROPOSER_H_
#define KGSERVE_TRAINER_PROPOSER_H_

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/base/random.h"

namespace kgserve {

// Chooses the points of a unit cube at which to try a costly function, whose highest value is
// wanted.
class Proposer {
 public:
  using Point = std::vector<double>;
  struct Observation {
    Point point;
    double value;
  };
  // May move a point a little, or refuse it.
  using Admit = absl::FunctionRef<bool(Point&)>;

  // `axes` has 0 for a number, and otherwise a count of choices, which have no order.
  Proposer(std::vector<int> axes, Rng rng) : axes_(std::move(axes)), rng_(rng) {}

  // The next admitted point of a Sobol sequence. Empty if there seems to be none.
  Point Explore(Admit admit);

  // The point of the greatest expected improvement, under a Gaussian process. That is fitted to the
  // ranks of the values, so a few disasters do not flatten the rest.
  Point Refine(std::span<const Observation> seen, Admit admit);

 private:
  std::vector<int> axes_;
  Rng rng_;
  Rng shift_ = rng_.Fork(0);
  uint64_t explored_ = 0;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_PROPOSER_H_
