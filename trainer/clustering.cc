#include "trainer/clustering.h"

#include <faiss/Clustering.h>
#include <faiss/Index.h>
#include <faiss/impl/FaissException.h>
#include <omp.h>

#include <algorithm>

#include "core/kernels/rows.h"
#include "core/search/exact_search.h"

namespace kgserve {
namespace {

constexpr int kIterations = 8;

template <typename Take>
void FindNearest(ConstMatrixView points, const Matrix& centroids, ThreadPool& pool,
                 const Take& take) {
  constexpr int kBlock = 1 << 14;
  const ExactSearch search(Metric::kSquaredL2, centroids.view(), pool);
  std::vector<ExactSearch::TopKTask> tasks;
  for (int first = 0; first < points.rows; first += kBlock) {
    tasks.clear();
    for (int i = first; i < std::min(first + kBlock, points.rows); ++i)
      tasks.push_back({{points[i]}, {}, 1});
    for (int i = first; const std::vector<Match>& best : search.TopK(tasks)) take(i++, best[0]);
  }
}

// Nearly all of k-means is the search for nearest centroids, which FAISS leaves to an index of the
// caller's choice. Ours is several times faster than its flat one, and runs on our pool.
class CentroidIndex : public faiss::Index {
 public:
  using Id = int64_t;

  CentroidIndex(int width, ThreadPool& pool) : faiss::Index(width), pool_(pool) {}

  void add(Id count, const float* values) override {
    ntotal = count;
    const Row kept = centroids_.Resize(static_cast<int>(count), d).values();
    Convert({values, kept.size()}, kept);
  }
  void reset() override { ntotal = 0; }
  void search(Id count, const float* values, Id /*k*/, float* distances, Id* labels,
              const faiss::SearchParameters* /*parameters*/) const override {
    FindNearest({values, static_cast<int>(count), d, d}, centroids_, pool_,
                [&](int i, const Match& match) {
                  distances[i] = -match.score;
                  labels[i] = match.entity;
                });
  }

  Matrix& centroids() { return centroids_; }

 private:
  ThreadPool& pool_;
  Matrix centroids_;
};

}  // namespace

absl::StatusOr<Matrix> FindCentroids(const Matrix& points, int count, bool spherical,
                                     ThreadPool& pool) {
  omp_set_num_threads(1);
  faiss::Clustering clustering(points.cols(), count);
  clustering.niter = kIterations;
  clustering.spherical = spherical;
  clustering.min_points_per_centroid = 1;  // The caller has chosen the sample.
  clustering.max_points_per_centroid = DivideRoundingUp(points.rows(), count);
  CentroidIndex index(points.cols(), pool);
  try {
    clustering.train(points.rows(), points.values().data(), index);
  } catch (const faiss::FaissException& error) {
    return absl::InternalError(error.what());
  }
  return std::move(index.centroids());
}

void AssignPoints(ConstMatrixView points, const Matrix& centroids, std::span<int32_t> nearest,
                  ThreadPool& pool) {
  FindNearest(points, centroids, pool, [&](int i, const Match& best) { nearest[i] = best.entity; });
}

}  // namespace kgserve
