// The rules and the ranker of a model. See docs/evidence.md.

#ifndef KGSERVE_CORE_STORE_EVIDENCE_H_
#define KGSERVE_CORE_STORE_EVIDENCE_H_

#include <optional>
#include <vector>

#include "core/base/matrix.h"
#include "core/graph/path.h"

namespace kgserve {

// With x the standardised features of evidence/features.h, a candidate's logit is
//
//   linear[way] · x + last · relu(second relu(first x))
struct RankerWeights {
  static constexpr int kFeatures = 36;
  static constexpr int kFirst = 64;
  static constexpr int kSecond = 32;

  Matrix scaling;  // Two rows: what is subtracted from each feature, and what then multiplies it.
  Matrix linear;
  Matrix first;
  Matrix second;
  Matrix last;

  bool operator==(const RankerWeights&) const = default;
};

struct Evidence {
  std::vector<PathRule> rules;  // Distinct and in order.
  std::optional<RankerWeights> ranker = {};
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_STORE_EVIDENCE_H_
