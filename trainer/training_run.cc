#include "trainer/training_run.h"

#include <algorithm>
#include <cmath>

#include "core/base/status.h"
#include "core/store/model_file.h"

namespace kgserve {
namespace {

// A smaller gain in MRR is kept, but does not buy more rounds.
constexpr double kWorthwhileGain = 5e-4;
// On a huge graph, rounds pass with no visible gain before most entities have been seen at all.
constexpr int kMinEpochs = 3;
constexpr int kRoundsWithoutValidation = 20;
constexpr int kFreshEpochs = 8;
// Of the learning rate, for rows that are continued and should stay close.
constexpr float kInheritedShare = 0.1F;
// Of a time limit, the share that is kept for learning a held-out slice.
constexpr double kHeldShare = 0.2;
constexpr int kAveragesPerRound = 16;
// A loss this many times that of the untrained model does not come back.
constexpr double kHopeless = 1000;

// A round is an epoch, except that it is long enough to show a trend and to dwarf the cost of
// validating, and that a huge graph is validated along the way.
int64_t RoundSteps(const Settings& settings, const Curriculum& curriculum, int64_t epoch_steps) {
  constexpr int64_t kMinSteps = 32;
  constexpr int64_t kMaxExamples = 2'000'000;
  const int entities = curriculum.train.entities();
  // Ranking a triple from both sides costs about a third of training one example on all entities.
  const int64_t worth_validating = 2 * curriculum.validation_triples * entities /
                                   std::max(256, Sampler::SizeFor(entities, settings)) /
                                   settings.batch_size;
  const int64_t least = std::max(kMinSteps, worth_validating);
  if (epoch_steps < least) return DivideRoundingUp(least, epoch_steps) * epoch_steps;
  const int64_t most = std::max(least, kMaxExamples / settings.batch_size);
  return DivideRoundingUp(epoch_steps, DivideRoundingUp(epoch_steps, most));
}

// Values that are already equal stay so, to the bit.
void Blend(float share, const Matrix& from, Matrix& into, ThreadPool& pool) {
  pool.ParallelRanges(from.rows(), 1024, [&](int first, int count) {
    for (int row = first; row < first + count; ++row) {
      std::ranges::transform(from[row], into[row], into[row].begin(),
                             [share](float x, float mean) { return mean + share * (x - mean); });
    }
  });
}

}  // namespace

TrainingRun::TrainingRun(const Settings& settings, const Curriculum& curriculum, Trainer& trainer,
                         Adversary* adversary, Weights& weights, const Surroundings& surroundings)
    : settings_(settings),
      curriculum_(curriculum),
      trainer_(trainer),
      adversary_(adversary),
      around_(surroundings),
      weights_(weights),
      average_(settings.averaging > 0 ? weights : Weights()),
      best_(weights),
      epoch_steps_(Epoch::StepsFor(curriculum.train, settings)),
      round_steps_(RoundSteps(settings, curriculum, epoch_steps_)) {}

absl::StatusOr<TrainingRun::Result> TrainingRun::Run() && {
  KG_RETURN_IF_ERROR(Start());
  while (state_.stage != Stage::kDone) {
    KG_RETURN_IF_ERROR(Advance());
    if (state_.stage == Stage::kTrain) {
      KG_RETURN_IF_ERROR(EndRound());
      continue;
    }
    Begin(static_cast<Stage>(static_cast<int>(state_.stage) + 1));
  }
  curriculum_.study(best_);
  if (curriculum_.held != nullptr) trainer_.Constrain(best_ = Average(), curriculum_.freeze);
  if (!Sound(best_)) return Diverged();
  return Result{std::move(best_), state_.stop, Epochs(state_.best_step), state_.best_validation,
                state_.curve.points()};
}

const FactIndex& TrainingRun::Facts() const {
  return *std::array{curriculum_.fresh, &curriculum_.train, curriculum_.held,
                     curriculum_.all}[static_cast<int>(state_.stage)];
}

double TrainingRun::Epochs(int64_t step) const {
  return static_cast<double>(step - state_.train_start) / static_cast<double>(epoch_steps_);
}

bool TrainingRun::Sound(const Weights& weights) const {
  return !around_.cohort.Any(!IsSound(weights, around_.pool));
}

double TrainingRun::Deadline() const {
  // However little time is left, the held-out facts are seen once.
  if (settings_.max_time == 0 || state_.stage == Stage::kHeld) return INFINITY;
  if (state_.stage == Stage::kAll) return settings_.max_time;
  return settings_.max_time * (curriculum_.held != nullptr ? 1 - kHeldShare : 1) -
         validation_seconds_;
}

// A rate that has decayed could not learn new facts. So a stage that brings some starts at the full
// rate, and the last one falls from there to the rate at which the best weights were reached.
float TrainingRun::Rate() const {
  const float warmth =
      static_cast<float>(state_.step + 1) / static_cast<float>(settings_.warmup + 1);
  const float full = settings_.learning_rate * std::min(1.0F, warmth);
  if (state_.stage == Stage::kTrain) {
    return static_cast<float>(full * std::pow(settings_.decay, std::floor(Epochs(state_.step))) *
                              state_.plateau_scale);
  }
  if (state_.stage != Stage::kAll) return full;
  const auto done = static_cast<float>(state_.step - state_.stretch_start) /
                    static_cast<float>(state_.stretch_end - state_.stretch_start);
  return std::lerp(full, state_.best_rate, done);
}

absl::Status TrainingRun::Start() {
  Checkpoint* checkpoint = around_.checkpoint;
  const bool exists = checkpoint != nullptr && checkpoint->Exists();
  const auto afresh = [&](const std::string& note) {
    if (!note.empty()) around_.progress.Note(note);
    Begin(curriculum_.fresh != nullptr ? Stage::kFresh : Stage::kTrain);
    return absl::OkStatus();
  };
  if (around_.resume == Resume::kNever)
    return afresh(exists ? "starting afresh; --resume would continue from " + checkpoint->path()
                         : "");
  if (!exists) return afresh("there is no checkpoint to resume, so starting afresh");
  const absl::Status loaded =
      checkpoint->Load({Matrices(), std::as_writable_bytes(std::span(&state_, 1))}, around_.pool);
  if (absl::IsFailedPrecondition(loaded) && around_.resume == Resume::kIfOurs) {
    checkpoint->Adopt();
    return afresh(
        "the checkpoint is of other input, settings, ranks or release, so starting afresh");
  }
  if (absl::IsDataLoss(loaded) && around_.resume == Resume::kIfOurs) {
    // Some of it may have been read into the weights, so this run cannot go on.
    checkpoint->Adopt();
    checkpoint->Remove();
    return WithContext("the checkpoint is removed, and the next run will start afresh", loaded);
  }
  KG_RETURN_IF_ERROR(loaded);
  seconds_saved_ = seconds_before_ = state_.seconds;
  BeginEpoch(state_.epoch_start);
  around_.progress.Note(fmt::format("resuming at epoch {:.1f}", Epochs(state_.step)));
  return absl::OkStatus();
}

void TrainingRun::Begin(Stage stage) {
  state_.stage = stage;
  if (stage == Stage::kDone) return;
  BeginEpoch(state_.step);
  state_.averaged_step = -1;
  switch (stage) {
    case Stage::kFresh:
      return BeginStretch(state_.step + kFreshEpochs * epoch_->steps());
    case Stage::kTrain: {
      state_.train_start = state_.step;
      const int rounds =
          curriculum_.validation_triples > 0 ? 1 + settings_.patience : kRoundsWithoutValidation;
      state_.give_up = state_.step + std::max(rounds * round_steps_, kMinEpochs * epoch_steps_);
      return BeginStretch(std::min(state_.step + round_steps_, LastStep()));
    }
    case Stage::kHeld:
      around_.progress.Note("learning the held-out triples too");
      weights_ = best_;
      return BeginStretch(state_.step + epoch_->steps());
    default:
      return BeginStretch(state_.step +
                          std::max(round_steps_, (state_.best_step - state_.train_start) / 3));
  }
}

void TrainingRun::BeginEpoch(int64_t start) {
  epoch_.reset();  // So that two epochs are never in memory at once.
  epoch_ = trainer_.MakeEpoch(Facts(), start);
  state_.epoch_start = start;
}

void TrainingRun::BeginStretch(int64_t end) {
  state_.stretch_start = state_.step;
  state_.stretch_end = end;
  state_.loss_sum = 0;
}

// Takes the steps of the current stretch: at least one, and no more once time is up.
absl::Status TrainingRun::Advance() {
  const int64_t end =
      state_.stage == Stage::kTrain ? std::min(state_.give_up, LastStep()) : state_.stretch_end;
  do {
    KG_RETURN_IF_ERROR(SaveIfDue());
    KG_RETURN_IF_ERROR(TakeStep());
    shown_.loss = state_.loss_sum / static_cast<double>(state_.step - state_.stretch_start);
    shown_.epochs = state_.stage == Stage::kFresh ? 0 : Epochs(state_.step);
    shown_.seconds = Seconds();
    const double at_this_pace =
        shown_.seconds * static_cast<double>(end - state_.step) / static_cast<double>(state_.step);
    shown_.seconds_left = std::max(0.0, std::min(at_this_pace, Deadline() - shown_.seconds));
    around_.progress.Stepped(shown_);
  } while (state_.step < state_.stretch_end && shown_.seconds < Deadline());
  return shown_.loss > kHopeless * (1 + state_.first_loss) ? Diverged() : absl::OkStatus();
}

absl::Status TrainingRun::TakeStep() {
  if (state_.step - state_.epoch_start == epoch_->steps()) BeginEpoch(state_.step);
  const Batch batch = {epoch_->Batch(state_.step - state_.epoch_start), Facts(),
                       state_.stage <= Stage::kTrain ? curriculum_.train : *curriculum_.all};
  if (adversary_ != nullptr) adversary_->PickNegatives(batch, state_.step);

  state_.rate = Rate();
  const bool still = curriculum_.freeze || state_.stage == Stage::kFresh;
  const double loss = trainer_.Step(batch, {state_.step, state_.rate, still ? 0 : kInheritedShare});
  if (state_.step++ == 0) state_.first_loss = loss;
  state_.loss_sum += loss;
  if (!std::isfinite(loss)) return Diverged();
  if (state_.averaged_step < 0 ||
      state_.step - state_.averaged_step >= DivideRoundingUp(round_steps_, kAveragesPerRound))
    Average();
  return absl::OkStatus();
}

absl::Status TrainingRun::EndRound() {
  const Stopwatch validating;
  const Weights& candidate = Average();
  if (!Sound(candidate)) return Diverged();
  if (settings_.averaging > 0) trainer_.Constrain(average_, curriculum_.freeze);
  const Evaluation evaluation = curriculum_.validate(candidate);
  const double mrr = evaluation.overall.mrr;
  if (mrr >= state_.best_validation.overall.mrr) {
    state_.best_validation = evaluation;
    state_.best_step = state_.step;
    state_.best_rate = state_.rate;
    best_ = candidate;
  }
  validation_seconds_ = around_.cohort.Max(validating.Seconds());
  shown_.seconds = Seconds();
  if (evaluation.triples > 0) {
    shown_.mrr = mrr;
    state_.curve.Add({shown_.epochs, shown_.loss, mrr});
  }
  around_.progress.Validated(shown_);

  if (mrr > state_.mrr_to_beat) {
    state_.mrr_to_beat = mrr + kWorthwhileGain;
    state_.give_up = std::max(state_.give_up, state_.step + settings_.patience * round_steps_);
  } else if (evaluation.triples > 0) {
    state_.plateau_scale *= settings_.plateau_decay;
  }

  Referee* referee = around_.referee;
  const bool allowed =
      referee == nullptr || referee->Allows(shown_.epochs, state_.best_validation.overall.mrr);
  if (state_.step >= LastStep()) {
    state_.stop = Stop::kEpochs;
  } else if (state_.step < state_.stretch_end || shown_.seconds >= Deadline() || !allowed) {
    state_.stop = Stop::kTime;
  } else if (state_.step >= state_.give_up) {
    state_.stop = Stop::kNoGain;
  } else {
    BeginStretch(std::min(state_.step + round_steps_, LastStep()));
    return absl::OkStatus();
  }
  if (referee != nullptr && !referee->Wants(state_.stop == Stop::kTime))
    return absl::AbortedError("another run did better");
  Begin(curriculum_.held != nullptr ? Stage::kHeld : Stage::kDone);
  return absl::OkStatus();
}

const Weights& TrainingRun::Average() {
  if (settings_.averaging == 0) return weights_;
  const int64_t last = std::exchange(state_.averaged_step, state_.step);
  if (last < 0) return average_ = weights_;
  if (last == state_.step) return average_;
  // Early on the weights move fast, and a long memory would only hold the average back.
  const float memory = std::min(settings_.averaging * static_cast<float>(round_steps_),
                                static_cast<float>(state_.step - state_.train_start) / 4);
  for (const auto part : kWeightParts) {
    Blend(1 - std::exp(static_cast<float>(last - state_.step) / memory), weights_.*part,
          average_.*part, around_.pool);
  }
  return average_;
}

absl::Status TrainingRun::SaveIfDue() {
  const bool interrupted =
      around_.cohort.Any(around_.interrupted != nullptr && *around_.interrupted);
  state_.seconds = Seconds();
  if (around_.checkpoint == nullptr ||
      !(interrupted || state_.seconds >= seconds_saved_ + around_.checkpoint_seconds))
    return absl::OkStatus();
  const absl::Status saved = around_.checkpoint->Save(
      {Matrices(), std::as_writable_bytes(std::span(&state_, 1))}, around_.pool);
  seconds_saved_ = Seconds();
  if (!interrupted) {
    // The run itself is unharmed, and the disk may have room again by the time that it ends.
    if (!saved.ok())
      around_.progress.Note(fmt::format("warning: no checkpoint: {}", MessageOf(saved)));
    return absl::OkStatus();
  }
  KG_RETURN_IF_ERROR(WithContext("interrupted", saved));
  return absl::CancelledError(fmt::format(
      "interrupted; the same command with --resume continues from {}", around_.checkpoint->path()));
}

std::vector<Matrix*> TrainingRun::Matrices() {
  std::vector<Matrix*> matrices = trainer_.State();
  for (const auto part : kWeightParts)
    matrices.insert(matrices.end(), {&(average_.*part), &(best_.*part)});
  if (adversary_ != nullptr) std::ranges::copy(adversary_->State(), std::back_inserter(matrices));
  return matrices;
}

absl::Status TrainingRun::Diverged() const {
  const bool heavy = settings_.penalty != Penalty::kNone && settings_.penalty_weight > 10;
  return absl::FailedPreconditionError(fmt::format(
      "training diverged in epoch {}; the likely cause is --{} {}, so try a much lower one",
      std::max(1.0, std::ceil(Epochs(state_.step))), heavy ? "penalty-weight" : "learning-rate",
      heavy ? settings_.penalty_weight : settings_.learning_rate));
}

}  // namespace kgserve
