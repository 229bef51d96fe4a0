// The one f32 scoring function, and its gradient. Neither builds anything larger than the scores.

#ifndef KGSERVE_CORE_KERNELS_SCORE_H_
#define KGSERVE_CORE_KERNELS_SCORE_H_

#include <span>

#include "core/base/matrix.h"
#include "core/kernels/metric.h"

namespace kgserve {

// scores[i][j] = metric(queries[i], candidates[j]). A pair's terms are added in the same order
// wherever it stands in a block, so equal rows get equal scores, to the bit.
void ScoreBlock(Metric metric, ConstMatrixView queries, std::span<const float* const> candidates,
                MatrixView scores);

// Adds the gradient of Σ d_scores[i][j] scores[i][j] to `d_queries` and `d_candidates`.
// A candidate may be listed more than once.
void ScoreBlockBackward(Metric metric, ConstMatrixView queries,
                        std::span<const float* const> candidates, ConstMatrixView d_scores,
                        MatrixView d_queries, std::span<float* const> d_candidates);

}  // namespace kgserve

#endif  // KGSERVE_CORE_KERNELS_SCORE_H_
