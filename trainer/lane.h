#ifndef KGSERVE_TRAINER_LANE_H_
#define KGSERVE_TRAINER_LANE_H_

#include <functional>
#include <span>
#include <vector>

#include "core/graph/fact_index.h"
#include "trainer/candidate_rows.h"
#include "trainer/dura.h"
#include "trainer/epoch.h"
#include "trainer/learner.h"
#include "trainer/negatives.h"
#include "trainer/query_batch.h"
#include "trainer/relation_prediction.h"

namespace kgserve {

// Stands in for the loss of the settings: replaces the scores of an example's sample with their
// gradient, for a loss of weight `weight`, and returns that loss. Answers get no gradient.
using Objective = std::function<double(Example&, float weight, const Sample&, Row scores, Rng&)>;

// One thread's share of a step: from examples to gradients, with the memory that takes.
class alignas(64) Lane {
 public:
  struct Work {
    std::span<Example> examples;  // Their order changes.
    int first;                    // Their place in the batch.
    float scale;                  // Makes the weights of the batch sum to 1.
    const FactIndex& facts;       // Those that the examples index.
    const FactIndex& known;       // Those and any others that must not be taken for negatives.
    const Objective& objective;   // May be empty.
    Statistics statistics;
    Rng rng;
  };

  Lane(Learner& learner, int id, Negatives& negatives)
      : learner_(learner),
        id_(id),
        negatives_(negatives),
        batch_(learner, id),
        answer_rows_(learner, id),
        dura_(learner, id),
        relation_prediction_(learner, id) {}

  // Adds the gradients of the examples to the tables, and returns their loss.
  double Process(Work work);

 private:
  double Contrast(int first, int count, const Run& run, Work& work);
  double Differentiate(const Example& example, const Work& work, std::span<const int> near,
                       Row answer_scores, const Sample& sample, Row scores);
  double Penalize(Work& work);

  Learner& learner_;
  int id_;
  Negatives& negatives_;
  QueryBatch batch_;

  // Of the current block. Each example's answers are followed by its near negatives.
  std::vector<int> answers_;
  std::vector<int> answer_starts_;
  std::vector<float> answer_scores_;
  CandidateRows answer_rows_;
  std::vector<int> masked_;

  Dura dura_;
  RelationPrediction relation_prediction_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_LANE_H_
