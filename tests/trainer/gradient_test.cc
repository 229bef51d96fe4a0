// The gradient of a whole step, from the loss back through the metric, the projection and the
// encoder to every table, against finite differences.

#include <cmath>

#include "core/models/registry.h"
#include "tests/support.h"
#include "trainer/defaults.h"
#include "trainer/trainer.h"

namespace kgserve {
namespace {

// The model as it is, but free of its constraints, which would bend a step.
class Unconstrained : public Model {
 public:
  explicit Unconstrained(std::unique_ptr<Model> model)
      : Model(model->layout()), model_(std::move(model)) {}

  void Encode(Pass& pass, MatrixView queries) const override { model_->Encode(pass, queries); }
  void Backward(Pass& pass, MatrixView d_queries, const kgserve::Gradients& d) const override {
    model_->Backward(pass, d_queries, d);
  }
  const Projection* projection() const override { return model_->projection(); }

 private:
  std::unique_ptr<Model> model_;
};

// One step of plain SGD at rate 1 moves each weight by its gradient, and one at rate 0 gives the
// loss. The step's number fixes its negatives and its dropout masks.
void CheckGradients(const ModelSpec& spec, Choices choices, const Priors& priors = {}) {
  ModelFile file = RandomModel(spec, ClubGraph(12, 2, 1));
  ThreadPool pool(2);
  const FactIndex facts(12, 2, {file.train}, pool);
  choices.merge(Choices{
      {"model", spec.name}, {"optimizer", "sgd"}, {"bfloat16", "false"}, {"batch-size", "48"}});
  const absl::StatusOr<Settings> resolved = ResolveSettings(choices, {12, 2, facts.size()});
  ASSERT_OK(resolved);
  Settings settings = *resolved;
  settings.spec = spec;
  if ((*FindModelKind(spec.name))->Has(kNetwork)) {
    settings.spec.input_dropout = settings.spec.hidden_dropout = settings.spec.output_dropout =
        0.2F;
  }
  const Unconstrained model(*CreateModel(settings.spec));

  Weights weights = file.weights;
  Trainer trainer(model, settings, facts, weights, pool, priors);
  Epoch epoch = trainer.MakeEpoch(facts, 0);
  const auto step = [&](float rate) {
    return trainer.Step({epoch.Batch(0), facts}, {.rate = rate});
  };
  const double loss = step(1);
  const Weights stepped = std::exchange(weights, file.weights);

  for (const auto part : {&Weights::entities, &Weights::relations, &Weights::dense}) {
    const Row values = (weights.*part).values();
    const float rate = part == &Weights::relations ? model.layout().relation_rate : 1;
    // Both ends, where small layers keep their weights, and a sample between.
    for (size_t i = 0; i < values.size();
         i += i < 8 || i + 200 > values.size() ? 3 : 1 + values.size() / 53) {
      const float kept = values[i];
      const double gradient = (kept - (stepped.*part).values()[i]) / rate;
      constexpr float kNudge = 2e-3F;
      values[i] = kept + kNudge;
      const double above = step(0);
      values[i] = kept - kNudge;
      const double below = step(0);
      values[i] = kept;
      // Near a kink, the slope can be anywhere between those on its two sides.
      const double bend = std::abs(above + below - 2 * loss) / kNudge;
      const double rounding = 1e-3 + 1e-7 * loss / kNudge;
      ASSERT_NEAR(gradient, (above - below) / (2 * kNudge),
                  rounding + 3e-3 * std::abs(gradient) + bend)
          << "weight " << i << " of " << values.size();
    }
  }
}

class Gradients : public EveryModel {};
RUN_ON_EVERY_MODEL(Gradients);

TEST_P(Gradients, CrossEntropyOverAllEntities) {
  CheckGradients(SmallSpec(GetParam(), true), {{"candidates", "1vsall"},
                                               {"loss", "cross-entropy"},
                                               {"group", "2"},
                                               {"penalty", "n3"},
                                               {"penalty-weight", "0.02"}});
}

TEST_P(Gradients, CrossEntropyOverASampleWithDropout) {
  const ModelSpec spec = SmallSpec(GetParam(), false);
  Choices choices = {
      {"model", spec.name}, {"negatives", "5"}, {"near-negatives", "3"}, {"loss", "cross-entropy"}};
  for (const char* dropout : {"entity-dropout", "relation-dropout"}) {
    if (ResolveSettings({{"model", spec.name}, {dropout, "0.2"}}, {12, 2, 50}).ok())
      choices[dropout] = "0.2";
  }
  CheckGradients(spec, choices);
}

// The weights of the negatives are constants to the gradient. At temperature 0 they truly are.
TEST_P(Gradients, SelfAdversarialInSmallBlocks) {
  CheckGradients(
      SmallSpec(GetParam(), false),
      {{"negatives", "7"}, {"share", "5"}, {"loss", "self-adversarial"}, {"temperature", "0"}});
}

TEST(Objectives, RelationPredictionAndDura) {
  for (const ModelKind& kind : ModelKinds()) {
    SCOPED_TRACE(kind.name);
    const ModelSpec spec = SmallSpec(std::string(kind.name), false);
    if (kind.Has(kBilinear))
      CheckGradients(spec, {{"relation-prediction", "2"}, {"penalty", "dura"}});
    if (kind.Has(kNetwork)) CheckGradients(spec, {{"penalty", "dura"}, {"candidates", "kvsall"}});
  }
}

TEST(Objectives, DuraTakesBothEndsThroughTheSameMatrix) {
  // h = (1, 0) and t = (0, 2). Their relation has M, and its reciprocal N.
  ModelFile file = RandomModel({"rescal", 2, 0, true}, ClubGraph(2, 1, 1));
  std::ranges::copy(std::array{1.F, 0.F, 0.F, 2.F}, file.weights.entities.values().begin());
  std::ranges::copy(std::array{1.F, 2.F, 0.F, 3.F, 2.F, 0.F, 1.F, 1.F},
                    file.weights.relations.values().begin());
  ThreadPool pool(1);
  const FactIndex facts(2, 1, {std::array{Triple{0, 0, 1}}}, pool);
  const auto loss = [&](const char* weight) {
    const Settings settings = *ResolveSettings(
        {{"model", "rescal"}, {"dim", "2"}, {"penalty-weight", weight}}, {2, 1, 1});
    Trainer trainer(*file.model, settings, facts, file.weights, pool);
    return trainer.Step({trainer.MakeEpoch(facts, 0).Batch(0), facts}, {.rate = 0});
  };
  // ‖hM‖² = 5 and ‖Mt‖² = 52; ‖tN‖² = 8 and ‖Nh‖² = 5.
  EXPECT_NEAR(loss("0.2") - loss("0.1"), 0.1 * (0.5 * (1 + 4) + 1.5 * (5 + 52 + 8 + 5) / 2), 1e-4);
}

TEST(Objectives, EveryLossWithEveryKindOfCandidates) {
  for (const char* loss :
       {"cross-entropy", "binary-cross-entropy", "squared-error", "margin", "self-adversarial"}) {
    for (const std::string candidates : {"1vsall", "kvsall", "sampled"}) {
      SCOPED_TRACE(candidates + " " + loss);
      Choices choices = {{"loss", loss}, {"candidates", candidates}, {"subsampling", "true"}};
      if (candidates == "sampled")
        choices.insert({{"negatives", "6"}, {"sampling", "bernoulli"}, {"group", "2"}});
      CheckGradients(SmallSpec("distmult", false), choices);
      choices["smoothing"] = "0.2";
      if (ResolveSettings(choices, {12, 2, 50}).ok())
        CheckGradients(SmallSpec("distmult", true), choices);
    }
  }
}

TEST(Objectives, EveryPenalty) {
  for (const char* penalty : {"l1", "l2", "l3", "n3"}) {
    for (const char* weighting : {"frequency", "plain"}) {
      CheckGradients(SmallSpec("complex", true), {{"penalty", penalty},
                                                  {"penalty-weighting", weighting},
                                                  {"penalty-weight", "0.02"},
                                                  {"relation-penalty-weight", "0.05"},
                                                  {"negatives", "3"}});
    }
  }
}

TEST(Objectives, Entailments) {
  for (const bool reciprocal : {false, true}) {
    CheckGradients(SmallSpec("complex", reciprocal), {{"entailment-weight", "0.3"}},
                   {.inheritance = {},
                    .entailments = {{0, false, 1, 0.9}, {1, true, 0, 0.8}, {1, true, 1, 1}}});
  }
}

}  // namespace
}  // namespace kgserve
