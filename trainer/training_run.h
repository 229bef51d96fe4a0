#ifndef KGSERVE_TRAINER_TRAINING_RUN_H_
#define KGSERVE_TRAINER_TRAINING_RUN_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "absl/status/statusor.h"
#include "trainer/evaluate.h"
#include "trainer/progress.h"
#include "trainer/trainer.h"

namespace kgserve {

// Decides which steps a Trainer takes, and which weights to keep.
//
// Training goes in rounds, each ending with a validation. What is validated, and kept, is a moving
// average of the weights: it has the noise of the last few batches smoothed out, which is worth
// several epochs. Everything but the time limit goes by counts, so a run can be repeated exactly.
class TrainingRun {
 public:
  struct Validator {
    std::function<Evaluation(const Weights&)> evaluate;
    int64_t triples = 0;  // If 0, there is no validation, and the last weights are kept.
  };
  enum class Stop { kNoGain, kEpochs, kTime };

  // The arguments must outlive the run. Times are seconds on `clock`.
  TrainingRun(const Model& model, const Settings& settings, const FactIndex& train,
              ThreadPool& pool, const Stopwatch& clock, Progress& progress);

  // Trains until validation stops improving, or the epochs or the time run out.
  absl::StatusOr<Stop> Train(const Validator& validator, double deadline);

  // Goes on from the best weights to learn the facts that were `held` out, along with `all` others.
  absl::Status Absorb(const FactIndex& held, const FactIndex& all, double deadline);

  Weights& best() { return best_; }
  const Evaluation& best_validation() const { return best_validation_; }
  double best_epochs() const { return Epochs(best_step_); }

 private:
  double Epochs(int64_t steps) const {
    return static_cast<double>(steps) / static_cast<double>(epoch_steps_);
  }
  int64_t RoundSteps(int64_t validation_triples) const;
  // Takes steps over `facts` until step_ reaches `end`, or time is up; at least one.
  absl::Status Advance(const FactIndex& facts, int64_t end, double deadline);
  // Brings the average up to date, and returns the weights to validate or keep.
  const Weights& Average();
  absl::Status Diverged() const;

  const Settings& settings_;
  const FactIndex& train_;
  ThreadPool& pool_;
  const Stopwatch& clock_;
  Progress& progress_;

  Weights weights_;
  Weights average_;
  Weights best_;
  Evaluation best_validation_;
  Trainer trainer_;

  std::optional<Epoch> epoch_;
  int64_t epoch_start_ = 0;  // The step at which `epoch_` began.
  int64_t epoch_steps_;      // Of an epoch over the training facts.
  int64_t round_steps_ = 1;
  int64_t step_ = 0;
  int64_t averaged_step_ = 0;
  int64_t best_step_ = 0;
  int64_t expected_end_ = 0;  // For the estimate of the time left.
  double started_;
  double first_loss_ = 0;
  Progress::State state_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_TRAINING_RUN_H_
