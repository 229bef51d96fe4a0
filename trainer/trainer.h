#ifndef KGSERVE_TRAINER_TRAINER_H_
#define KGSERVE_TRAINER_TRAINER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/base/thread_pool.h"
#include "core/graph/fact_index.h"
#include "core/models/model.h"
#include "trainer/epoch.h"
#include "trainer/lane.h"
#include "trainer/settings.h"

namespace kgserve {

Weights InitialWeights(const Model& model, const Settings& settings, int entities, int relations,
                       ThreadPool& pool);

// Takes optimiser steps. The weights depend on the settings, the batches and the size of the pool,
// but not on how its threads are scheduled.
class Trainer {
 public:
  // `facts` shapes the sampling of negatives. The other arguments must outlive the trainer.
  Trainer(const Model& model, const Settings& settings, const FactIndex& facts, Weights& weights,
          ThreadPool& pool);

  // A pass over `facts`, in an order that suits the model. `number` selects the order.
  Epoch MakeEpoch(const FactIndex& facts, int64_t number) const;

  // Takes step `number` on a batch of an epoch over `facts`. Returns its mean loss and penalty.
  double Step(std::span<const Example> batch, const FactIndex& facts, int64_t number,
              float learning_rate);

 private:
  const Model& model_;
  const Settings& settings_;
  Weights& weights_;
  ThreadPool& pool_;
  Tables tables_;
  std::unique_ptr<Negatives> negatives_;
  std::vector<Lane> lanes_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_TRAINER_H_
