#ifndef KGSERVE_CORE_PREDICT_NEWCOMER_H_
#define KGSERVE_CORE_PREDICT_NEWCOMER_H_

#include <map>
#include <span>
#include <vector>

#include "core/evidence/walker.h"
#include "core/predict/scorer.h"

namespace kgserve {

// An entity that a model has never seen, known only by some facts. The model does not change.
class Newcomer {
 public:
  // Each fact has kUnknown at one end. There is at least one.
  explicit Newcomer(std::span<const Triple> facts);
  Newcomer(const Newcomer&) = delete;

  const Origin& origin() const { return origin_; }
  // As those of a FactIndex. `entity` is at that `side` of the pair.
  std::vector<int> Neighbours() const;
  std::vector<Link> LinksWith(int entity, Side side) const;

  // A row for it. That starts among the entities that share its facts' other ends, and then takes a
  // few steps toward answering those facts, with all else frozen.
  std::vector<float> FitRow(const Scorer& scorer, const FactIndex& known) const;

 private:
  std::map<int, std::vector<int>> by_way_;
  Origin origin_ = {kUnknown, {}};
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_NEWCOMER_H_
