#ifndef KGSERVE_TRAINER_ADVERSARY_H_
#define KGSERVE_TRAINER_ADVERSARY_H_

#include <memory>
#include <span>
#include <vector>

#include "core/store/model_file.h"
#include "trainer/trainer.h"

namespace kgserve {

// KBGAN (Cai and Wang, 2018). A second, pretrained model picks each example's negative from a small
// sample, by its softmax. It learns by REINFORCE, rewarded with the score that the model in
// training (the student) gives to its pick.
class Adversary {
 public:
  struct Student {
    const Model& model;
    const Settings& settings;
    const Weights& weights;
  };

  // Starts from `generator`, matched to `labels`. The student, the generator and the pool must
  // outlive the adversary.
  Adversary(const Student& student, const ModelFile& generator, const Labels& labels,
            const FactIndex& facts, ThreadPool& pool);

  // Sets each example's negative, and learns from how they fare.
  void PickNegatives(const Batch& batch, int64_t step);

  // As Trainer::State.
  std::vector<Matrix*> State();

 private:
  float Reward(const Question& question, int entity) const;

  Student student_;
  Settings settings_;
  Weights weights_;
  Trainer trainer_;
  Matrix baseline_{1, 1};  // A moving average of the reward.
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_ADVERSARY_H_
