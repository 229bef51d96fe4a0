#ifndef KGSERVE_TRAINER_CLUSTERING_H_
#define KGSERVE_TRAINER_CLUSTERING_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "core/base/matrix.h"
#include "core/base/thread_pool.h"

namespace kgserve {

// The centroids that FAISS's k-means finds: of length 1, if `spherical`. They do not depend on the
// number of threads.
absl::StatusOr<Matrix> FindCentroids(const Matrix& points, int count, bool spherical,
                                     ThreadPool& pool);

// Writes the number of each point's nearest centroid.
void AssignPoints(ConstMatrixView points, const Matrix& centroids, std::span<int32_t> nearest,
                  ThreadPool& pool);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_CLUSTERING_H_
