#ifndef KGSERVE_CORE_PREDICT_SCORER_H_
#define KGSERVE_CORE_PREDICT_SCORER_H_

#include <span>
#include <vector>

#include "core/base/thread_pool.h"
#include "core/graph/triple.h"
#include "core/models/model.h"
#include "core/predict/bias_cache.h"
#include "core/search/exact_search.h"

namespace kgserve {

// Answers questions about ids by joining a model's encoder to a search of its entity table. Both
// the server and the evaluator go through it, so what is measured is what is served. Thread-safe.
class Scorer {
 public:
  struct TopKTask {
    Question question;
    Filter filter;
    int k;
    std::span<const int> candidates = {};  // Distinct. Empty means all entities.
  };
  struct RankTask {
    Question question;
    std::span<const int> excluded;  // In increasing order.
    int target;
  };

  // The arguments must outlive the scorer, unchanged.
  Scorer(const Model& model, bool reciprocal, const Weights& weights, ThreadPool& pool);

  // Each returns one result for each input, in order.
  std::vector<std::vector<Match>> TopK(std::span<const TopKTask> tasks) const;
  std::vector<Standing> Rank(std::span<const RankTask> tasks) const;
  // The score that each triple's tail has as an answer to (head, relation, ?).
  std::vector<float> Score(std::span<const Triple> triples) const;

 private:
  // Takes some of the queries, and for each the index of the question that it encodes.
  using Consumer = absl::FunctionRef<void(std::span<const Query>, std::span<const int>)>;

  DirectedRelation RelationOf(const Question& question) const;
  void Encode(std::span<const Question> questions, Consumer consume) const;
  void EncodeSlice(std::span<const Question> questions, std::span<const int> indices,
                   MatrixView vectors, std::span<Query> queries) const;
  Buffer<float> ProjectedBias(DirectedRelation relation) const;

  const Model& model_;
  const bool reciprocal_;
  const Weights& weights_;
  ThreadPool& pool_;
  const Matrix features_;  // Of a projection that has them.
  const ConstMatrixView searched_;
  const ExactSearch search_;
  mutable BiasCache biases_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_SCORER_H_
