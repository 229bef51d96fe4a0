#include "trainer/learner.h"

#include <algorithm>
#include <cmath>

#include "core/kernels/rows.h"
#include "trainer/dura.h"
#include "trainer/streams.h"

namespace kgserve {
namespace {

void Constrain(Constraint constraint, Row row) {
  if (constraint == Constraint::kNonNegative) {
    for (float& value : row) value = std::clamp(value, 0.0F, 1.0F);
  } else if (constraint != Constraint::kNone) {
    ToUnitLength(constraint == Constraint::kUnitBall ? Norm::kAtMost : Norm::kExactly, row);
  }
}

int PowerOf(Penalty penalty) {
  if (penalty == Penalty::kL3 || penalty == Penalty::kN3) return 3;
  return penalty == Penalty::kL1 ? 1 : 2;
}

TrainedTable::Options EntityOptions(const Model& model, const Settings& settings, int lanes,
                                    int guests) {
  float weight = settings.penalty == Penalty::kNone ? 0 : settings.penalty_weight;
  if (settings.penalty == Penalty::kDura) weight *= Dura::kEntityWeight;
  return {.lanes = lanes,
          .penalty_power = PowerOf(settings.penalty),
          .penalty_weight = weight,
          .complex = settings.penalty == Penalty::kN3 && model.layout().complex_entities,
          .constrain =
              [&](Row row) {
                Constrain(settings.constraint,
                          row.first(row.size() - model.layout().entity_extras));
                model.ConstrainEntity(row);
              },
          .guests = guests};
}

// An example names its anchor and its answers.
int MostGuests(const Settings& settings, int entities, const Cohort& cohort) {
  const int64_t named = (int64_t{1} + settings.batch_size) * (1 + settings.group);
  return cohort.alone() ? 0 : static_cast<int>(std::min<int64_t>(entities, named));
}

TrainedTable::Options RelationOptions(const Model& model, const Settings& settings, int lanes) {
  const bool exempt = settings.penalty == Penalty::kNone || settings.penalty == Penalty::kDura;
  return {.lanes = lanes,
          .relative_rate = model.layout().relation_rate,
          .penalty_power = PowerOf(settings.penalty),
          .penalty_weight = exempt ? 0 : settings.relation_penalty_weight,
          .complex = settings.penalty == Penalty::kN3 && model.layout().complex_relations,
          .constrain = [&](Row row) { model.ConstrainRelation(row); }};
}

void FillRandomly(const Settings& settings, int rows, Rng& rng, Row row) {
  const float xavier = std::sqrt(2 / static_cast<float>(rows + row.size()));
  switch (settings.init) {
    case Init::kUniform:
      return rng.FillSymmetric(row, settings.init_scale);
    case Init::kXavierUniform:
      return rng.FillSymmetric(row, std::sqrt(3.0F) * xavier);
    case Init::kNormal:
    case Init::kXavierNormal:
      for (float& value : row)
        value = (settings.init == Init::kNormal ? settings.init_scale : xavier) * rng.Normal();
  }
}

}  // namespace

Learner::Learner(const Model& model, const Settings& settings, Weights& weights, int entities,
                 int lanes, Cohort& cohort)
    : model(model),
      settings(settings),
      lanes(lanes),
      entities(weights.entities, entities, cohort, settings.optimizer,
               EntityOptions(model, settings, lanes, MostGuests(settings, entities, cohort))),
      relations(weights.relations, settings.optimizer, RelationOptions(model, settings, lanes)),
      dense(weights.dense, settings.optimizer, {.lanes = lanes}) {}

Weights InitialWeights(const Model& model, const Settings& settings, int entities, int relations,
                       ThreadPool& pool, Part part) {
  const Layout& layout = model.layout();
  Weights weights = {
      {Partition::Interleaved(entities, part.count).Size(part.index), layout.entity_width},
      {relations * (settings.spec.reciprocal ? 2 : 1), layout.relation_width},
      {1, layout.dense_size},
      {1, layout.statistics_size}};
  const auto fill = [&](Matrix& table, int rows, Part held, Stream stream,
                        void (Model::*init)(Row, Rng&) const) {
    const Partition partition = Partition::Interleaved(rows, held.count);
    pool.ParallelRanges(table.rows(), 256, [&](int first, int count) {
      for (int row = first; row < first + count; ++row) {
        Rng rng = RngFor(settings, stream).Fork(partition.EntityAt(held.index, row));
        FillRandomly(settings, rows, rng, table[row]);
        (model.*init)(table[row], rng);
      }
    });
  };
  fill(weights.entities, entities, part, Stream::kEntities, &Model::InitEntity);
  fill(weights.relations, weights.relations.rows(), {}, Stream::kRelations, &Model::InitRelation);
  Rng rng = RngFor(settings, Stream::kDense);
  model.InitDense(weights.dense.Zero()[0], weights.statistics.Zero()[0], rng);
  return weights;
}

}  // namespace kgserve
