#ifndef KGSERVE_TRAINER_TRAINING_RUN_H_
#define KGSERVE_TRAINER_TRAINING_RUN_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "trainer/adversary.h"
#include "trainer/checkpoint.h"
#include "trainer/evaluate.h"
#include "trainer/learning_curve.h"
#include "trainer/progress.h"
#include "trainer/trainer.h"

namespace kgserve {

// What a run learns from, and how it is judged.
struct Curriculum {
  const FactIndex& train;
  std::function<Evaluation(const Weights&)> validate;
  int64_t validation_triples = 0;  // If 0, the last weights are kept.

  // When a model is continued: the facts that are new to it, and whether its own rows stay fixed.
  const FactIndex* fresh = nullptr;
  bool freeze = false;
  // Facts that were held out for validation, and their union with `train`. They are learned last.
  const FactIndex* held = nullptr;
  const FactIndex* all = nullptr;

  // Is shown the best weights at the end, while they have yet to learn any held-out fact.
  std::function<void(const Weights&)> study = [](const Weights&) {};
};

// Watches one run among several, to save the time of those that will lose.
class Referee {
 public:
  virtual ~Referee() = default;

  // After each round, with the best validation MRR so far: whether to train on.
  virtual bool Allows(double epochs, double mrr) = 0;
  // After the last round: whether to finish the model. If not, the run is ABORTED.
  virtual bool Wants(bool out_of_time) = 0;
};

// How a run meets the world outside. Only a referee and a cohort change the result.
struct Surroundings {
  ThreadPool& pool;
  Progress& progress;
  Stopwatch clock = {};  // The time limit counts on it.
  Checkpoint* checkpoint = nullptr;
  double checkpoint_seconds = 300;
  Resume resume = Resume::kNever;
  const std::atomic<bool>* interrupted = nullptr;  // Once it is true, the run saves and stops.
  Referee* referee = nullptr;
  Cohort& cohort = Cohort::Alone();
};

// Decides which steps a Trainer takes, and which weights to keep.
//
// Training goes in rounds, each ending with a validation. What is validated, and kept, is a moving
// average of the weights: it has the noise of the last few batches smoothed out, which is worth
// several epochs. Everything but the time limit goes by counts, all of which are in one State, so a
// run can be repeated or resumed exactly.
class TrainingRun {
 public:
  enum class Stop { kNoGain, kEpochs, kTime };

  struct Result {
    Weights weights;
    Stop stop;
    double epochs;  // To the best validation, which is this:
    Evaluation validation;
    std::vector<LearningCurve::Point> curve;
  };

  // `trainer` changes `weights`. `adversary` may be null. All must outlive the run.
  TrainingRun(const Settings& settings, const Curriculum& curriculum, Trainer& trainer,
              Adversary* adversary, Weights& weights, const Surroundings& surroundings);

  // CANCELLED if interrupted.
  absl::StatusOr<Result> Run() &&;

 private:
  enum class Stage {
    kFresh,  // New rows catch up, on the new facts alone, while inherited ones stay still.
    kTrain,  // Rounds, until validation stops improving.
    kHeld,   // From the best weights, one pass over the held-out facts, to catch up.
    kAll,    // Everything together, so that held and other facts end on an equal footing.
    kDone,
  };

  struct State {
    Stage stage = Stage::kFresh;
    Stop stop = Stop::kEpochs;
    int64_t step = 0;
    int64_t stretch_start = 0;  // A stretch is a round, or the whole of another stage.
    int64_t stretch_end = 0;
    int64_t epoch_start = 0;
    int64_t train_start = 0;
    int64_t averaged_step = -1;  // -1 if the average is yet to begin.
    int64_t best_step = 0;
    int64_t give_up = 0;  // The step at which rounds end, unless validation gains.
    double mrr_to_beat = 0;
    double plateau_scale = 1;
    float rate = 0;
    float best_rate = 0;
    double first_loss = 0;
    double loss_sum = 0;  // Over the stretch.
    double seconds = 0;
    Evaluation best_validation;
    LearningCurve curve;
  };

  const FactIndex& Facts() const;
  double Epochs(int64_t step) const;
  // What a decision rests on must be the same on every rank.
  double Seconds() const { return seconds_before_ + around_.cohort.Max(around_.clock.Seconds()); }
  bool Sound(const Weights& weights) const;
  double Deadline() const;
  float Rate() const;
  int64_t LastStep() const { return state_.train_start + settings_.epochs * epoch_steps_; }

  absl::Status Start();
  void Begin(Stage stage);
  void BeginEpoch(int64_t start);
  void BeginStretch(int64_t end);
  absl::Status Advance();
  absl::Status TakeStep();
  absl::Status EndRound();
  // Brings the average up to date, and returns the weights to validate or keep.
  const Weights& Average();
  absl::Status SaveIfDue();
  std::vector<Matrix*> Matrices();
  absl::Status Diverged() const;

  const Settings& settings_;
  const Curriculum& curriculum_;
  Trainer& trainer_;
  Adversary* adversary_;
  const Surroundings& around_;
  Weights& weights_;
  Weights average_;
  Weights best_;
  State state_;

  std::optional<Epoch> epoch_;
  int64_t epoch_steps_;  // Over the training facts.
  int64_t round_steps_;
  Progress::State shown_;
  double seconds_before_ = 0;  // In the runs that this one resumes.
  double seconds_saved_ = 0;
  double validation_seconds_ = 0;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_TRAINING_RUN_H_
