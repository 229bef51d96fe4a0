// The gradient of a whole step, from the loss back through the metric, the projection and the
// encoder to every table, against finite differences.

#include <cmath>

#include "core/models/registry.h"
#include "tests/support.h"
#include "trainer/defaults.h"
#include "trainer/trainer.h"

namespace kgserve {
namespace {

void CheckGradients(const std::string& name, bool reciprocal, Choices choices) {
  ModelFile file = RandomModel(SmallSpec(name, reciprocal), ClubGraph(12, 2, 1));
  ThreadPool pool(2);
  const FactIndex facts(12, 2, {file.train}, pool);
  choices.merge(Choices{{"model", name},
                        {"optimizer", "sgd"},
                        {"bfloat16", "false"},
                        {"batch-size", "48"},
                        {"penalty", "n3"},
                        {"penalty-weight", "0.02"}});
  const absl::StatusOr<Settings> resolved = ResolveSettings(choices, {12, 2, facts.size()});
  ASSERT_OK(resolved);
  Settings settings = *resolved;
  // The recipe's dropouts stay on. A step's number fixes its masks and its negatives.
  settings.spec.dim = file.spec.dim;
  settings.spec.relation_dim = file.spec.relation_dim;
  settings.spec.reciprocal = file.spec.reciprocal;
  const std::unique_ptr<Model> model = *CreateModel(settings.spec);

  Weights weights = file.weights;
  Trainer trainer(*model, settings, facts, weights, pool);
  const Epoch epoch = trainer.MakeEpoch(facts, 0);
  const auto step = [&](float rate) { return trainer.Step(epoch.Batch(0), facts, 0, rate); };
  const double loss = step(1);
  const Weights stepped = std::exchange(weights, file.weights);

  for (const auto part : {&Weights::entities, &Weights::relations, &Weights::dense}) {
    const Row values = (weights.*part).values();
    const float rate = part == &Weights::relations ? model->layout().relation_rate : 1;
    for (size_t i = 0; i < values.size(); i += 1 + values.size() / 97) {
      const float kept = values[i];
      const double gradient = (kept - (stepped.*part).values()[i]) / rate;
      constexpr float kNudge = 4e-3F;
      values[i] = kept + kNudge;
      const double above = step(0);
      values[i] = kept - kNudge;
      const double below = step(0);
      values[i] = kept;
      // Near a kink, the slope can be anywhere between those on its two sides.
      const double bend = std::abs(above + below - 2 * loss) / (2 * kNudge);
      ASSERT_NEAR(gradient, (above - below) / (2 * kNudge), 1e-3 + 2e-3 * std::abs(gradient) + bend)
          << "weight " << i << " of " << values.size();
    }
  }
}

class Gradients : public EveryModel {};
RUN_ON_EVERY_MODEL(Gradients);

TEST_P(Gradients, CrossEntropyOverAllEntities) {
  CheckGradients(GetParam(), true,
                 {{"candidates", "1vsall"}, {"loss", "cross-entropy"}, {"group", "2"}});
}

TEST_P(Gradients, CrossEntropyOverASample) {
  CheckGradients(GetParam(), false, {{"negatives", "5"}, {"loss", "cross-entropy"}});
}

// The weights of the negatives are constants to the gradient. At temperature 0 they truly are.
TEST_P(Gradients, SelfAdversarialInSmallBlocks) {
  CheckGradients(
      GetParam(), false,
      {{"negatives", "7"}, {"share", "5"}, {"loss", "self-adversarial"}, {"temperature", "0"}});
}

}  // namespace
}  // namespace kgserve
