#ifndef KGSERVE_CORE_PREDICT_TABLE_SCORER_H_
#define KGSERVE_CORE_PREDICT_TABLE_SCORER_H_

#include <optional>
#include <span>
#include <vector>

#include "core/base/lazy.h"
#include "core/base/thread_pool.h"
#include "core/predict/bias_cache.h"
#include "core/predict/scorer.h"
#include "core/predict/similarity.h"

namespace kgserve {

// A scorer whose entity table is in this process.
class TableScorer : public Scorer {
 public:
  // The arguments must outlive the scorer, unchanged.
  TableScorer(const Model& model, bool reciprocal, const Weights& weights, ThreadPool& pool);

  // Not thread-safe. `index` must outlive the scorer, and only its efforts and findings may change.
  void UseIndex(const Index& index);

  const ExactSearch& exact() const { return search_; }
  // These two need an index.
  const ApproximateSearch& approximate() const { return *approximate_; }
  const Planner& planner() const { return *planner_; }

  int entities() const override { return searched_.rows; }
  Rows Fetch(std::span<const int> entities) const override;
  std::vector<Ranking> TopK(std::span<const TopKTask> tasks) const override;
  std::vector<Standing> Rank(std::span<const RankTask> tasks) const override;
  void Score(std::span<const ScoreTask> tasks) const override;
  std::vector<Match> Nearest(ConstRow row, const Filter& filter, int k) const override;
  void Warm(const Scorer* earlier) const override;

  // Takes some of the queries, and for each the index of the question that it encodes.
  using Consumer = absl::FunctionRef<void(std::span<const Query>, std::span<const int>)>;
  // Shows `consume` each question's query once. `rows` has that of each anchor that is kUnknown.
  void Encode(std::span<const Question> questions, Consumer consume,
              std::span<const ConstRow> rows = {}) const;

 private:
  template <typename Task>
  void EncodeTasks(std::span<const Task> tasks, Consumer consume) const;
  void EncodeSlice(std::span<const Question> questions, std::span<const ConstRow> rows,
                   std::span<const int> indices, MatrixView vectors,
                   std::span<Query> queries) const;
  Matrix Features(ConstMatrixView rows) const;
  size_t BiasCapacity() const;
  Buffer<float> ProjectedBias(DirectedRelation relation) const;

  ThreadPool& pool_;
  const Matrix features_;  // Of a projection that has them.
  const ConstMatrixView searched_;
  const ExactSearch search_;
  const Lazy<Similarity> similarity_;
  std::optional<ApproximateSearch> approximate_;
  std::optional<Planner> planner_;
  mutable std::optional<BiasCache> biases_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_TABLE_SCORER_H_
