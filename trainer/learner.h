#ifndef KGSERVE_TRAINER_LEARNER_H_
#define KGSERVE_TRAINER_LEARNER_H_

#include <array>

#include "core/models/model.h"
#include "trainer/entity_table.h"
#include "trainer/settings.h"

namespace kgserve {

// A model in training: what every part of a step reads, and the tables that it adds gradients to.
struct Learner {
  // The references must outlive the learner.
  Learner(const Model& model, const Settings& settings, Weights& weights, int entities, int lanes,
          Cohort& cohort);

  std::array<TrainedTable*, 3> tables() { return {&entities.own(), &relations, &dense}; }
  DirectedRelation RelationOf(const Question& question) const {
    return Direct(question, settings.spec.reciprocal, relations.rows());
  }

  const Model& model;
  const Settings& settings;
  const int lanes;
  EntityTable entities;
  TrainedTable relations;
  TrainedTable dense;
};

// With only a rank's `part` of the entities, whose rows are the same however many ranks there are.
Weights InitialWeights(const Model& model, const Settings& settings, int entities, int relations,
                       ThreadPool& pool, Part part = {});

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_LEARNER_H_
