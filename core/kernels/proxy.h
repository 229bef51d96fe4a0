// For each metric, features of queries and candidates whose dot product orders candidates as the
// metric does: exactly for a dot product or an L2 distance, and roughly for the others.

#ifndef KGSERVE_CORE_KERNELS_PROXY_H_
#define KGSERVE_CORE_KERNELS_PROXY_H_

#include "core/base/matrix.h"
#include "core/kernels/metric.h"

namespace kgserve {

int ProxyWidth(Metric metric, int candidate_width);

void CandidateFeatures(Metric metric, ConstRow candidate, Row features);
void QueryFeatures(Metric metric, ConstRow query, Row features);

}  // namespace kgserve

#endif  // KGSERVE_CORE_KERNELS_PROXY_H_
