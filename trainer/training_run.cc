#include "trainer/training_run.h"

#include <algorithm>
#include <cmath>

#include "core/base/status.h"
#include "core/kernels/rows.h"
#include "core/store/model_file.h"

namespace kgserve {
namespace {

// A smaller gain in MRR is kept, but does not buy more rounds.
constexpr double kWorthwhileGain = 5e-4;
constexpr int kMinEpochs = 3;
constexpr int kAveragesPerRound = 16;
// A loss this many times that of the untrained model does not come back.
constexpr double kHopeless = 1000;

void Blend(float share, const Matrix& from, Matrix& into, ThreadPool& pool) {
  pool.ParallelRanges(from.rows(), 1024, [&](int first, int count) {
    for (int row = first; row < first + count; ++row) {
      Affine(1 - share, 0, into[row]);
      AddScaled(share, from[row], into[row]);
    }
  });
}

}  // namespace

TrainingRun::TrainingRun(const Model& model, const Settings& settings, const FactIndex& train,
                         ThreadPool& pool, const Stopwatch& clock, Progress& progress)
    : settings_(settings),
      train_(train),
      pool_(pool),
      clock_(clock),
      progress_(progress),
      weights_(InitialWeights(model, settings, train.entities(), train.relations(), pool)),
      trainer_(model, settings, train, weights_, pool),
      epoch_(trainer_.MakeEpoch(train, 0)),
      epoch_steps_(epoch_->steps()),
      started_(clock.Seconds()) {}

// A round is an epoch, except that it is long enough to show a trend and to dwarf the cost of
// validating, and that a huge graph is validated along the way.
int64_t TrainingRun::RoundSteps(int64_t validation_triples) const {
  constexpr int64_t kMinSteps = 32;
  constexpr int64_t kMaxExamples = 2'000'000;
  const int candidates = Sampler::SizeFor(train_.entities(), settings_);
  // Ranking a triple from both sides costs about a third of training one example on all entities.
  const int64_t worth_validating =
      2 * validation_triples * train_.entities() / candidates / settings_.batch_size;
  const int64_t least = std::max(kMinSteps, worth_validating);
  if (epoch_steps_ < least) return DivideRoundingUp(least, epoch_steps_) * epoch_steps_;
  const int64_t most = std::max(least, kMaxExamples / settings_.batch_size);
  return DivideRoundingUp(epoch_steps_, DivideRoundingUp(epoch_steps_, most));
}

absl::StatusOr<TrainingRun::Stop> TrainingRun::Train(const Validator& validator, double deadline) {
  round_steps_ = RoundSteps(validator.triples);
  const int64_t last_step = settings_.epochs * epoch_steps_;
  double mrr_to_beat = 0;
  double validation_seconds = 0;
  for (int64_t give_up = last_step;;) {
    expected_end_ =
        step_ == 0 ? std::min(last_step, (1 + settings_.patience) * round_steps_) : give_up;
    const int64_t round_end = std::min(step_ + round_steps_, last_step);
    KG_RETURN_IF_ERROR(Advance(train_, round_end, deadline - validation_seconds));
    const Weights& candidate = Average();
    if (!IsSound(candidate, pool_)) return Diverged();

    const Stopwatch validation;
    const Evaluation evaluation = validator.evaluate(candidate);
    const double mrr = evaluation.overall.mrr;
    if (mrr >= best_validation_.overall.mrr) {
      best_validation_ = evaluation;
      best_step_ = step_;
      best_ = candidate;
    }
    validation_seconds = validation.Seconds();
    state_.seconds = clock_.Seconds();
    if (validator.triples > 0) state_.mrr = mrr;
    progress_.Validated(state_);

    if (mrr > mrr_to_beat) {
      mrr_to_beat = mrr + kWorthwhileGain;
      // On a huge graph, rounds pass with no visible gain before entities have been seen at all.
      give_up = std::max(step_ + settings_.patience * round_steps_, kMinEpochs * epoch_steps_);
      give_up = std::min(give_up, last_step);
    }
    if (step_ >= last_step) return Stop::kEpochs;
    if (step_ < round_end || state_.seconds >= deadline - validation_seconds) return Stop::kTime;
    if (step_ >= give_up) return Stop::kNoGain;
  }
}

absl::Status TrainingRun::Absorb(const FactIndex& held, const FactIndex& all, double deadline) {
  weights_ = std::move(best_);
  const auto pass_over = [&](const FactIndex& facts, int64_t steps, double until) {
    epoch_ = trainer_.MakeEpoch(facts, step_);
    epoch_start_ = step_;
    expected_end_ = step_ + (steps > 0 ? steps : epoch_->steps());
    return Advance(facts, expected_end_, until);
  };
  // The held facts first, however little time is left, to catch up. Then everything together, for
  // a third as long as the best weights took, so that old and new facts end on an equal footing.
  KG_RETURN_IF_ERROR(pass_over(held, 0, INFINITY));
  average_ = {};
  KG_RETURN_IF_ERROR(pass_over(all, std::max(round_steps_, best_step_ / 3), deadline));
  best_ = Average();
  return IsSound(best_, pool_) ? absl::OkStatus() : Diverged();
}

absl::Status TrainingRun::Advance(const FactIndex& facts, int64_t end, double deadline) {
  const int64_t start = step_;
  double loss_sum = 0;
  do {
    if (step_ - epoch_start_ == epoch_->steps()) {
      epoch_.reset();
      epoch_ = trainer_.MakeEpoch(facts, step_);
      epoch_start_ = step_;
    }
    const double loss =
        trainer_.Step(epoch_->Batch(step_ - epoch_start_), facts, step_, settings_.learning_rate);
    if (step_++ == 0) first_loss_ = loss;
    if (!std::isfinite(loss)) return Diverged();
    if (step_ - averaged_step_ >= DivideRoundingUp(round_steps_, kAveragesPerRound)) Average();

    loss_sum += loss;
    state_.loss = loss_sum / static_cast<double>(step_ - start);
    state_.epochs = Epochs(step_);
    state_.seconds = clock_.Seconds();
    const double pace = (state_.seconds - started_) / static_cast<double>(step_);
    state_.seconds_left = std::max(0.0, std::min(pace * static_cast<double>(expected_end_ - step_),
                                                 deadline - state_.seconds));
    progress_.Stepped(state_);
  } while (step_ < end && state_.seconds < deadline);
  return state_.loss > kHopeless * (1 + first_loss_) ? Diverged() : absl::OkStatus();
}

const Weights& TrainingRun::Average() {
  if (settings_.averaging == 0) return weights_;
  const auto steps = static_cast<float>(step_ - std::exchange(averaged_step_, step_));
  if (average_.entities.rows() == 0) return average_ = weights_;
  // Early on the weights move fast, and a long memory would only hold the average back.
  const float memory = std::min(settings_.averaging * static_cast<float>(round_steps_),
                                static_cast<float>(step_) / 4);
  for (const auto part :
       {&Weights::entities, &Weights::relations, &Weights::dense, &Weights::statistics}) {
    Blend(1 - std::exp(-steps / memory), weights_.*part, average_.*part, pool_);
  }
  return average_;
}

absl::Status TrainingRun::Diverged() const {
  return absl::FailedPreconditionError(
      fmt::format("training diverged in epoch {}; the likely cause is --learning-rate {}, so try a "
                  "much lower one",
                  DivideRoundingUp(step_, epoch_steps_), settings_.learning_rate));
}

}  // namespace kgserve
