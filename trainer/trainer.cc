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
                 Weights& weights, ThreadPool& pool, Priors priors)
    : weights_(weights),
      pool_(pool),
      priors_(std::move(priors)),
      learner_(model, settings, weights, LanesFor(settings.batch_size, pool)) {
  Sampler sampler(facts, settings);
  negatives_ = settings.share == 0 && ScoresByProduct(model)
                   ? MakeBatchNegatives(learner_, std::move(sampler), pool)
                   : MakeBlockNegatives(learner_, std::move(sampler));
  for (int lane = 0; lane < learner_.lanes; ++lane)
    lanes_.emplace_back(learner_, lane, *negatives_);
  learner_.entities.Inherit(priors_.inheritance.entities);
  learner_.relations.Inherit(priors_.inheritance.relations);
  learner_.dense.Inherit({!priors_.inheritance.empty()});
  Constrain(weights, true);
}

Epoch Trainer::MakeEpoch(const FactIndex& facts, int64_t number) const {
  const int stretch = learner_.model.projection() != nullptr ? negatives_->block_rows() : 1;
  return {facts, learner_.settings, stretch,
          RngFor(learner_.settings, Stream::kEpochs).Fork(number)};
}

double Trainer::Step(const Batch& batch, const Pace& pace, const Objective& objective) {
  for (TrainedTable* table : learner_.tables()) table->BeginStep(pace);
  const int rows = static_cast<int>(batch.examples.size());
  Rng rng = RngFor(learner_.settings, Stream::kSteps).Fork(pace.step);
  negatives_->BeginStep(rows, rng);

  float weight = 0;
  for (const Example& example : batch.examples) weight += example.weight;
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
         .scale = 1 / weight,
         .facts = batch.facts,
         .known = batch.known,
         .objective = objective,
         .statistics = statistics,
         .rng = rng.Fork(lane)});
    if (learner_.settings.penalty_weighting == PenaltyWeighting::kPlain)
      PenalizeEveryRow(lane, lanes);
  });

  double loss = std::reduce(losses.begin(), losses.end()) + AddEntailments();
  loss += negatives_->FinishStep();
  for (TrainedTable* table : learner_.tables()) loss += table->FinishStep(pool_);
  return loss;
}

void Trainer::PenalizeEveryRow(int lane, int lanes) {
  for (TrainedTable* table : {&learner_.entities, &learner_.relations}) {
    for (int row = lane; row < table->rows(); row += lanes) table->Penalize(lane, row, 1);
  }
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
  learner_.entities.ConstrainAll(weights.entities, spare_inherited, pool_);
  learner_.relations.ConstrainAll(weights.relations, spare_inherited, pool_);
}

std::vector<Matrix*> Trainer::State() {
  std::vector<Matrix*> state;
  for (const auto part : kWeightParts) state.push_back(&(weights_.*part));
  for (TrainedTable* table : learner_.tables()) state.push_back(&table->optimizer_state());
  return state;
}

}  // namespace kgserve
