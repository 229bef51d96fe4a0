#include "trainer/trainer.h"

#include <algorithm>
#include <numeric>

#include "core/kernels/product.h"
#include "trainer/streams.h"

namespace kgserve {
namespace {

// A lane is also the batch that batch norm sees, which needs more than a few examples.
constexpr int kMinLaneRows = 16;

int LanesFor(int batch_rows, const ThreadPool& pool) {
  return std::clamp(batch_rows / kMinLaneRows, 1, pool.threads());
}

std::unique_ptr<Negatives> MakeNegatives(const Model& model, const Settings& settings,
                                         const FactIndex& facts, TrainedTable& entities,
                                         ThreadPool& pool) {
  Sampler sampler(facts, settings);
  if (settings.share == 0 && ScoresByProduct(model)) {
    const bool bfloat16 = settings.bfloat16 && HasFastBFloat16();
    return MakeBatchNegatives(std::move(sampler), bfloat16, entities, pool);
  }
  return MakeBlockNegatives(model, std::move(sampler),
                            settings.share > 0 ? settings.share : settings.batch_size, entities,
                            LanesFor(settings.batch_size, pool));
}

}  // namespace

Weights InitialWeights(const Model& model, const Settings& settings, int entities, int relations,
                       ThreadPool& pool) {
  const Layout& layout = model.layout();
  Weights weights = {{entities, layout.entity_width},
                     {relations * (settings.spec.reciprocal ? 2 : 1), layout.relation_width},
                     {1, layout.dense_size},
                     {1, layout.statistics_size}};
  const auto fill = [&](Matrix& table, Stream stream, const auto& finish) {
    pool.ParallelRanges(table.rows(), 256, [&](int first, int count) {
      for (int row = first; row < first + count; ++row) {
        Rng rng = RngFor(settings, stream).Fork(row);
        for (float& value : table[row]) value = settings.init_scale * rng.Normal();
        finish(table[row], rng);
      }
    });
  };
  fill(weights.entities, Stream::kEntities, [](Row, Rng&) {});
  fill(weights.relations, Stream::kRelations,
       [&](Row row, Rng& rng) { model.InitRelation(row, rng); });
  Rng rng = RngFor(settings, Stream::kDense);
  model.InitDense(weights.dense.Zero()[0], weights.statistics.Zero()[0], rng);
  return weights;
}

Trainer::Trainer(const Model& model, const Settings& settings, const FactIndex& facts,
                 Weights& weights, ThreadPool& pool)
    : model_(model),
      settings_(settings),
      weights_(weights),
      pool_(pool),
      tables_([&] {
        const Layout& layout = model.layout();
        const int lanes = LanesFor(settings.batch_size, pool);
        return Tables{
            {weights.entities, settings, {lanes, layout.complex_entities}},
            {weights.relations, settings, {lanes, layout.complex_relations, layout.relation_rate}},
            {weights.dense, settings, {lanes}}};
      }()),
      negatives_(MakeNegatives(model, settings, facts, tables_.entities, pool)) {
  for (int lane = 0; lane < LanesFor(settings.batch_size, pool); ++lane) {
    lanes_.emplace_back(lane, model, settings, tables_, *negatives_);
  }
}

Epoch Trainer::MakeEpoch(const FactIndex& facts, int64_t number) const {
  const int stretch = model_.projection() != nullptr ? negatives_->block_rows() : 1;
  return {facts, settings_, stretch, RngFor(settings_, Stream::kEpochs).Fork(number)};
}

double Trainer::Step(std::span<const Example> batch, const FactIndex& facts, int64_t number,
                     float learning_rate) {
  const std::array tables = {&tables_.entities, &tables_.relations, &tables_.dense};
  for (TrainedTable* table : tables) table->BeginStep(number, learning_rate);
  const int rows = static_cast<int>(batch.size());
  Rng rng = RngFor(settings_, Stream::kSteps).Fork(number);
  negatives_->BeginStep(rows, rng);

  float weight = 0;
  for (const Example& example : batch) weight += example.weight;
  const int lanes = LanesFor(rows, pool_);
  std::vector<double> losses(lanes);
  pool_.ParallelFor(lanes, [&](int lane) {
    const int first = rows * lane / lanes;
    // No lane reads the running statistics while training, so the first may move them in place.
    losses[lane] =
        lanes_[lane].Process({.examples = batch.subspan(first, rows * (lane + 1) / lanes - first),
                              .first = first,
                              .scale = 1 / weight,
                              .facts = facts,
                              .new_statistics = lane == 0 ? weights_.statistics[0] : Row(),
                              .rng = rng.Fork(lane)});
  });

  double loss = std::reduce(losses.begin(), losses.end()) + negatives_->FinishStep();
  for (TrainedTable* table : tables) loss += table->FinishStep(pool_);
  return loss;
}

}  // namespace kgserve
