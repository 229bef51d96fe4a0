#ifndef KGSERVE_TRAINER_LANE_H_
#define KGSERVE_TRAINER_LANE_H_

#include <span>
#include <vector>

#include "core/graph/fact_index.h"
#include "core/models/model.h"
#include "trainer/candidate_rows.h"
#include "trainer/epoch.h"
#include "trainer/negatives.h"
#include "trainer/trained_table.h"

namespace kgserve {

struct Tables {
  TrainedTable entities;
  TrainedTable relations;
  TrainedTable dense;
};

// One thread's share of a step: from examples to gradients, with the memory that takes.
class alignas(64) Lane {
 public:
  struct Work {
    std::span<const Example> examples;
    int first;    // Their place in the batch.
    float scale;  // Makes the weights of the batch sum to 1.
    const FactIndex& facts;
    Row new_statistics;
    Rng rng;
  };

  Lane(int id, const Model& model, const Settings& settings, Tables& tables, Negatives& negatives);

  // Adds the gradients of the examples to the tables, and returns their loss.
  double Process(Work work);

 private:
  DirectedRelation RelationOf(const Example& example) const;
  void Gather(std::span<const Example> examples);
  double Contrast(int first, int count, const Run& run, Work& work);
  double Differentiate(const Example& example, const Work& work, Row answer_scores,
                       const Sample& sample, Row scores);

  int id_;
  const Model& model_;
  const Settings& settings_;
  Tables& tables_;
  Negatives& negatives_;

  std::vector<Example> examples_;  // In relation order.
  std::vector<Run> runs_;
  Pass pass_;
  Matrix anchors_;
  Matrix d_anchors_;
  Matrix queries_;
  Matrix d_queries_;

  // Of the current block.
  std::vector<int> answers_;
  std::vector<int> answer_starts_;
  std::vector<float> answer_scores_;
  CandidateRows answer_rows_;
  std::vector<int> masked_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_LANE_H_
