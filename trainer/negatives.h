// The expensive part of a step: scoring queries against many entities, forward and backward.

#ifndef KGSERVE_TRAINER_NEGATIVES_H_
#define KGSERVE_TRAINER_NEGATIVES_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "core/base/thread_pool.h"
#include "core/models/model.h"
#include "trainer/epoch.h"
#include "trainer/learner.h"
#include "trainer/sampler.h"

namespace kgserve {

// Some consecutive queries of one lane.
struct Block {
  int lane;
  int first;       // Its place in the batch.
  const Run& run;  // Of its first query; of all of them, if the model projects.
  std::span<const Example> examples;
  ConstMatrixView queries;
  MatrixView d_queries;
  Rng& rng;
};

class Negatives {
 public:
  // Replaces the scores of query `i` of a block against `sample` with their gradient.
  using Differentiate = absl::FunctionRef<void(int i, const Sample& sample, Row scores)>;

  virtual ~Negatives() = default;

  // The most queries that a block may have.
  virtual int block_rows() const = 0;

  virtual void BeginStep(int /*batch_rows*/, Rng& /*rng*/) {}
  // Sets block.d_queries. Different lanes may call it at once.
  virtual void Contrast(const Block& block, Differentiate differentiate) = 0;
  // Delivers any gradient that is still owed to the entities. Returns the penalty of the rows that
  // this updated.
  virtual double FinishStep() { return 0; }
};

// Whether a block of this model's scores is one matrix product.
inline bool ScoresByProduct(const Model& model) {
  return model.layout().metric == Metric::kDot && model.projection() == nullptr;
}

// For any model: each block of `share` queries draws a sample of its own.
std::unique_ptr<Negatives> MakeBlockNegatives(Learner& learner, Sampler sampler);

// Needs ScoresByProduct: the whole batch shares one sample, and a step is three large products.
std::unique_ptr<Negatives> MakeBatchNegatives(Learner& learner, Sampler sampler, ThreadPool& pool);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_NEGATIVES_H_
