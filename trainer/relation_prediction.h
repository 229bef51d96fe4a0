#ifndef KGSERVE_TRAINER_RELATION_PREDICTION_H_
#define KGSERVE_TRAINER_RELATION_PREDICTION_H_

#include <span>
#include <vector>

#include "core/graph/fact_index.h"
#include "trainer/epoch.h"
#include "trainer/learner.h"

namespace kgserve {

// An auxiliary loss (Chen et al., 2021): the cross-entropy of each triple's relation among all
// relation rows, given its two entities. Belongs to one lane.
//
// A bilinear score is r · g, where g is the score's gradient with respect to r. The model's own
// Backward gives g, so one product scores every relation, and no model needs a second formula.
class RelationPrediction {
 public:
  RelationPrediction(Learner& learner, int lane) : learner_(learner), lane_(lane) {}

  // Adds the gradient of the loss, times `scale` and each example's weight, and returns the loss.
  double Add(std::span<const Example> examples, const FactIndex& facts, float scale);

 private:
  struct Item {
    Question question;
    int answer;
    float weight;
  };

  double AddBlock(std::span<const Item> items);
  // Runs the model on the block, with row i of `relations_` for the relation of item i.
  void Differentiate(std::span<const Item> items);

  Learner& learner_;
  int lane_;
  std::vector<Item> items_;
  std::vector<Run> runs_;
  Pass pass_;
  Matrix anchors_;
  Matrix relations_;
  Matrix answers_;
  Matrix d_anchors_;
  Matrix d_relations_;
  Matrix d_answers_;
  Matrix scores_;
  Matrix d_table_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_RELATION_PREDICTION_H_
