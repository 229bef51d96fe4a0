#include "trainer/dura.h"

#include <algorithm>

#include "core/kernels/rows.h"
#include "core/models/registry.h"

namespace kgserve {
namespace {

double AddSquaredNorms(std::span<const Example> examples, float scale, QueryBatch& batch) {
  double penalty = 0;
  for (int i = 0; i < std::ssize(examples); ++i) {
    const float share = scale * examples[i].weight;
    penalty += share * Dot(batch.queries()[i], batch.queries()[i]);
    AddScaled(2 * share, batch.queries()[i], batch.d_queries()[i]);
  }
  return penalty;
}

}  // namespace

Dura::Dura(Learner& learner, int lane) : weight_(kQueryWeight * learner.settings.penalty_weight) {
  if ((*FindModelKind(learner.settings.spec.name))->Has(kBilinear))
    duals_.emplace(learner, lane, /*backwards=*/true);
}

double Dura::Add(std::span<const Example> examples, const FactIndex& facts, float scale,
                 QueryBatch& batch, Rng& rng) {
  scale *= weight_;
  if (!duals_) return AddSquaredNorms(examples, 2 * scale, batch);

  // One answer at random stands for those of its example.
  mirrors_.assign(examples.begin(), examples.end());
  for (Example& mirror : mirrors_)
    mirror.question.anchor = mirror.AnswersIn(facts)[rng.Below(mirror.answers)];
  duals_->Encode(mirrors_, {}, rng);
  for (int i = 0; i < std::ssize(mirrors_); ++i) std::ranges::fill(duals_->d_queries()[i], 0);
  const double penalty = AddSquaredNorms(mirrors_, scale, *duals_);
  duals_->Backward();
  return penalty + AddSquaredNorms(examples, scale, batch);
}

}  // namespace kgserve
