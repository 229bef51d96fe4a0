#include "trainer/trainer.h"

#include <algorithm>
#include <numeric>

#include "trainer/streams.h"

namespace kgserve {
namespace {

// A lane is also the batch that batch norm sees, which needs more than a few examples.
constexpr int kMinLaneRows = 16;

int LanesFor(int batch_rows, const ThreadPool& pool) {
  return std::clamp(batch_rows / kMinLaneRows, 1, pool.threads());
}

// The penalty of Ding et al. (2018) for p ⇒ q: Σ max(0, Re p - Re q) + (Im p - Im q)², with p
// conjugated if it is inverse. Where it is zero and entities are non-negative, q scores every pair
// at least as high as p does.
double AddEntailment(float weight, bool inverse, ConstRow p, ConstRow q, Row d_p, Row d_q) {
  const size_t dim = p.size() / 2;
  const float sign = inverse ? -1 : 1;
  float penalty = 0;
  for (size_t i = 0; i < dim; ++i) {
    const float excess = std::max(0.0F, p[i] - q[i]);
    const float gap = sign * p[dim + i] - q[dim + i];
    penalty += excess + gap * gap;
    d_p[i] += excess > 0 ? weight : 0;
    d_q[i] -= excess > 0 ? weight : 0;
    d_p[dim + i] += 2 * weight * gap * sign;
    d_q[dim + i] -= 2 * weight * gap;
  }
  return weight * penalty;
}

}  // namespace

Trainer::Trainer(const Model& model, const Settings& settings, const FactIndex& facts,
                 Weights& weights, ThreadPool& pool, Priors priors, Cohort& cohort)
    : weights_(weights),
      pool_(pool),
      cohort_(cohort),
      priors_(std::move(priors)),
      learner_(model, settings, weights, facts.entities(), LanesFor(settings.batch_size, pool),
               cohort) {
  Sampler sampler(facts, settings, cohort.part());
  negatives_ = settings.share == 0 && ScoresByProduct(model)
                   ? MakeBatchNegatives(learner_, std::move(sampler), pool)
                   : MakeBlockNegatives(learner_, std::move(sampler));
  for (int lane = 0; lane < learner_.lanes; ++lane)
    lanes_.emplace_back(learner_, lane, *negatives_);
  learner_.entities.own().Inherit(priors_.inheritance.entities);
  learner_.relations.Inherit(priors_.inheritance.relations);
  learner_.dense.Inherit({!priors_.inheritance.empty()});
  Constrain(weights, true);
}

Epoch Trainer::MakeEpoch(const FactIndex& facts, int64_t number) const {
  const int stretch = learner_.model.projection() != nullptr ? negatives_->block_rows() : 1;
  return {facts, learner_.settings, stretch,
          RngFor(learner_.settings, Stream::kEpochs).Fork(number), cohort_.part()};
}

double Trainer::Step(const Batch& batch, const Pace& pace, const Objective& objective) {
  for (TrainedTable* table : learner_.tables()) table->BeginStep(pace);
  if (!cohort_.alone()) Borrow(batch);
  float weight = 0;
  for (const Example& example : batch.examples) weight += example.weight;
  cohort_.SumEach({&weight, 1});
  // A batch that is smaller than the cohort leaves some ranks idle.
  const bool idle = batch.examples.empty();
  double loss = idle ? 0 : AddGradients(batch, 1 / weight, pace, objective);
  if (cohort_.leads()) loss += AddEntailments();
  if (!cohort_.alone()) learner_.entities.Repay();
  if (!idle) loss += negatives_->FinishStep();
  loss = cohort_.Sum(loss + learner_.entities.own().FinishStep(pool_));
  for (TrainedTable* table : {&learner_.relations, &learner_.dense})
    loss += table->FinishStep(pool_, cohort_);
  cohort_.Broadcast(std::as_writable_bytes(weights_.statistics.values()), 0);
  return loss;
}

void Trainer::Borrow(const Batch& batch) {
  std::vector<int> named;
  for (const Example& example : batch.examples) {
    named.push_back(example.question.anchor);
    std::ranges::copy(example.AnswersIn(batch.facts), std::back_inserter(named));
  }
  learner_.entities.Borrow(named);
}

double Trainer::AddGradients(const Batch& batch, float scale, const Pace& pace,
                             const Objective& objective) {
  const int rows = static_cast<int>(batch.examples.size());
  Rng rng = RngFor(learner_.settings, Stream::kSteps).Fork(pace.step);
  if (!cohort_.alone()) rng = rng.Fork(cohort_.part().index);
  negatives_->BeginStep(rows, rng);

  const bool dense_frozen = !priors_.inheritance.empty() && pace.inherited_share == 0;
  const int lanes = LanesFor(rows, pool_);
  std::vector<double> losses(lanes);
  pool_.ParallelFor(lanes, [&](int lane) {
    // Unless they are fixed no lane reads the running statistics, so the first may move them in
    // place.
    Statistics statistics;
    if (dense_frozen) statistics.fixed = weights_.statistics[0];
    if (!dense_frozen && lane == 0) statistics.moving = weights_.statistics[0];
    const int first = rows * lane / lanes;
    losses[lane] = lanes_[lane].Process(
        {.examples = batch.examples.subspan(first, rows * (lane + 1) / lanes - first),
         .first = first,
         .scale = scale,
         .facts = batch.facts,
         .known = batch.known,
         .objective = objective,
         .statistics = statistics,
         .rng = rng.Fork(lane)});
    if (learner_.settings.penalty_weighting == PenaltyWeighting::kPlain)
      PenalizeEveryRow(lane, lanes);
  });
  return std::reduce(losses.begin(), losses.end());
}

void Trainer::PenalizeEveryRow(int lane, int lanes) {
  const auto penalize = [&](TrainedTable& table) {
    for (int row = lane; row < table.rows(); row += lanes) table.Penalize(lane, row, 1);
  };
  penalize(learner_.entities.own());
  if (cohort_.leads()) penalize(learner_.relations);
}

double Trainer::AddEntailments() {
  TrainedTable& relations = learner_.relations;
  double penalty = 0;
  for (const Entailment& rule : priors_.entailments) {
    // What holds of two relations holds of their reciprocals.
    for (const Side side : std::span(kSides).first(learner_.settings.spec.reciprocal ? 2 : 1)) {
      const int p = learner_.RelationOf({0, rule.premise, side}).row;
      const int q = learner_.RelationOf({0, rule.conclusion, side}).row;
      penalty += AddEntailment(
          learner_.settings.entailment_weight * static_cast<float>(rule.confidence), rule.inverse,
          relations[p], relations[q], relations.Gradient(0, p), relations.Gradient(0, q));
    }
  }
  return penalty;
}

void Trainer::Constrain(Weights& weights, bool spare_inherited) const {
  learner_.entities.own().ConstrainAll(weights.entities, spare_inherited, pool_);
  learner_.relations.ConstrainAll(weights.relations, spare_inherited, pool_);
}

std::vector<Matrix*> Trainer::State() {
  std::vector<Matrix*> state;
  for (const auto part : kWeightParts) state.push_back(&(weights_.*part));
  for (TrainedTable* table : learner_.tables()) state.push_back(&table->optimizer_state());
  return state;
}

}  // namespace kgserve
