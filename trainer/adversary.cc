#include "trainer/adversary.h"

#include "core/kernels/rows.h"
#include "core/kernels/score.h"
#include "trainer/inherit.h"

namespace kgserve {
namespace {

constexpr float kLearningRate = 1e-3F;
constexpr float kBaselineMomentum = 0.05F;

Settings GeneratorSettings(const Settings& student, const ModelSpec& spec) {
  return {.spec = spec,
          .candidates = Candidates::kSampled,
          .negatives = student.negatives,
          .share = 1,
          .loss = Loss::kMargin,  // Only so that the sample is uniform, with no corrections.
          .optimizer = Optimizer::kAdam,
          .batch_size = student.batch_size,
          .seed = student.seed};
}

Weights MatchedWeights(const ModelFile& generator, const Settings& settings, const Labels& labels,
                       ThreadPool& pool) {
  Weights weights = InitialWeights(*generator.model, settings, labels.entities.size(),
                                   labels.relations.size(), pool);
  Inherit(generator, labels, generator.spec, weights);
  return weights;
}

}  // namespace

Adversary::Adversary(const Student& student, const ModelFile& generator, const Labels& labels,
                     const FactIndex& facts, ThreadPool& pool)
    : student_(student),
      settings_(GeneratorSettings(student.settings, generator.spec)),
      weights_(MatchedWeights(generator, settings_, labels, pool)),
      trainer_(*generator.model, settings_, facts, weights_, pool) {
  baseline_.Zero();
}

void Adversary::PickNegatives(const Batch& batch, int64_t step) {
  float& baseline = baseline_[0][0];
  const auto pick = [&](Example& example, float weight, const Sample& sample, Row scores,
                        Rng& rng) {
    // A true answer would earn the highest reward, and teach the student nothing.
    std::vector<int> known;
    sample.Locate(batch.known.Answers(example.question), known);
    for (const int i : known) scores[i] = -1e30F;
    Affine(1 / Exponentiate(1, -Max(scores), scores), 0, scores);

    size_t choice = 0;
    for (double left = rng.Uniform(); choice + 1 < scores.size() && (left -= scores[choice]) >= 0;)
      ++choice;
    example.negative = sample.entities[choice];
    const float reward = Reward(example.question, example.negative);

    // The gradient of -(reward - baseline) ln p(choice).
    scores[choice] -= 1;
    Affine(weight * (reward - baseline), 0, scores);
    return static_cast<double>(weight * reward);
  };
  for (Example& example : batch.examples) example.negative = kUnknown;
  // The first step only measures the baseline.
  const auto mean_reward =
      static_cast<float>(trainer_.Step(batch, {step, step == 0 ? 0 : kLearningRate}, pick));
  baseline += (step == 0 ? 1 : kBaselineMomentum) * (mean_reward - baseline);
}

float Adversary::Reward(const Question& question, int entity) const {
  const auto& [model, settings, weights] = student_;
  const auto [row, side] = Direct(question, settings.spec.reciprocal, weights.relations.rows());
  const Run run = {0, 1, side, weights.relations[row]};
  thread_local Pass pass;
  thread_local Matrix query;
  thread_local Matrix projected;
  pass.anchors = weights.entities.view().Rows(question.anchor, 1);
  pass.runs = {&run, 1};
  pass.dense = weights.dense[0];
  pass.statistics = weights.statistics[0];
  model.Encode(pass, query.Resize(1, model.layout().query_width).view());

  ConstMatrixView candidate = weights.entities.view().Rows(entity, 1);
  if (model.projection() != nullptr) {
    model.projection()->Project(run, candidate, projected.Resize(1, query.cols()).view());
    candidate = projected.view();
  }
  float score = 0;
  ScoreBlock(model.layout().metric, query.view(), {&candidate.data, 1}, {&score, 1, 1, 1});
  return score;
}

std::vector<Matrix*> Adversary::State() {
  std::vector<Matrix*> state = trainer_.State();
  state.push_back(&baseline_);
  return state;
}

}  // namespace kgserve
