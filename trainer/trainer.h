#ifndef KGSERVE_TRAINER_TRAINER_H_
#define KGSERVE_TRAINER_TRAINER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/base/thread_pool.h"
#include "core/evidence/entailments.h"
#include "core/graph/fact_index.h"
#include "trainer/epoch.h"
#include "trainer/lane.h"
#include "trainer/learner.h"

namespace kgserve {

// Which weights come from an earlier model of the same kind. Empty if none do.
struct Inheritance {
  std::vector<bool> entities;
  std::vector<bool> relations;  // By row.

  bool empty() const { return entities.empty(); }
};

// What a run starts out knowing, beyond its facts.
struct Priors {
  Inheritance inheritance;
  std::vector<Entailment> entailments;
};

struct Batch {
  std::span<Example> examples;  // Of an epoch over `facts`. A step changes their order.
  const FactIndex& facts;
  const FactIndex& known = facts;  // These and any others, which are not to be negatives either.
};

// Takes optimiser steps. The weights depend on the settings, the batches and the size of the pool,
// but not on how its threads are scheduled. In a cohort, every rank takes each step, with its own
// part of the batch and of the entities.
class Trainer {
 public:
  // `facts` shapes the sampling of negatives. The other references must outlive the trainer.
  Trainer(const Model& model, const Settings& settings, const FactIndex& facts, Weights& weights,
          ThreadPool& pool, Priors priors = {}, Cohort& cohort = Cohort::Alone());

  // A pass over `facts`, in an order that suits the model. `number` selects the order.
  Epoch MakeEpoch(const FactIndex& facts, int64_t number) const;

  // Takes a step, and returns its mean loss and penalty.
  double Step(const Batch& batch, const Pace& pace, const Objective& objective = {});

  // Makes weights of the same shape, such as an average, meet the constraints.
  void Constrain(Weights& weights, bool spare_inherited) const;

  // All that must be saved to take the same steps later.
  std::vector<Matrix*> State();

 private:
  void Borrow(const Batch& batch);
  double AddGradients(const Batch& batch, float scale, const Pace& pace,
                      const Objective& objective);
  void PenalizeEveryRow(int lane, int lanes);
  double AddEntailments();

  Weights& weights_;
  ThreadPool& pool_;
  Cohort& cohort_;
  Priors priors_;
  Learner learner_;
  std::unique_ptr<Negatives> negatives_;
  std::vector<Lane> lanes_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_TRAINER_H_
