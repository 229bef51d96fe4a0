#include "trainer/loss.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/kernels/rows.h"

namespace kgserve {
namespace {

float Size(ConstRow row) { return static_cast<float>(row.size()); }
float Sum(ConstRow row) { return std::reduce(row.begin(), row.end()); }

// A weight for each score. The memory is the thread's, until its next call.
Row EqualWeights(ConstRow scores, float each) {
  thread_local std::vector<float> weights;
  weights.assign(scores.size(), each);
  return weights;
}

// Shares `total` among the negatives: evenly, or by a softmax of their scores, which the gradient
// treats as a constant (Sun et al., 2019).
Row NegativeWeights(const Settings& settings, ConstRow negatives, float total) {
  if (!settings.Samples(Sampling::kSelfAdversarial))
    return EqualWeights(negatives, total / Size(negatives));
  const Row weights = EqualWeights(negatives, 0);
  AddScaled(settings.temperature, negatives, weights);
  Affine(total / Exponentiate(1, -Max(weights), weights), 0, weights);
  return weights;
}

struct Targets {
  float answer;
  float negative;
};

// Smoothing gives (1 - ε) y + 1 / entities, as in the ConvE and TuckER papers.
Targets TargetsFor(const Settings& settings, float answer, ConstRow answers, ConstRow negatives) {
  const float floor = settings.smoothing > 0 ? 1 / (Size(answers) + Size(negatives)) : 0;
  return {(1 - settings.smoothing) * answer + floor, floor};
}

// -Σ p log softmax(s), where p is the targets scaled to a sum of 1.
double CrossEntropy(const Settings& settings, float weight, Row answers, Row negatives, Row near) {
  const float label = settings.candidates == Candidates::kKVsAll ? 1 : 1 / Size(answers);
  const Targets y = TargetsFor(settings, label, answers, negatives);
  const float scale = 1 / (y.answer * Size(answers) + y.negative * Size(negatives));
  const float expected =
      scale * (y.answer * Sum(answers) + (y.negative > 0 ? y.negative * Sum(negatives) : 0));

  const float top = std::max({Max(answers), Max(negatives), Max(near)});
  const float total = Exponentiate(1, -top, answers) + Exponentiate(1, -top, negatives) +
                      Exponentiate(1, -top, near);
  Affine(weight / total, 0, near);
  Affine(weight / total, -weight * scale * y.answer, answers);
  Affine(weight / total, -weight * scale * y.negative, negatives);
  return weight * (std::log(total) + top - expected);
}

// Σ w (softplus(z) - y z) with z = s + margin: the cross-entropy of sigmoid(z) against y.
double Logistic(float margin, float target, ConstRow weights, Row scores) {
  const float linear = target > 0 ? target * (Dot(weights, scores) + margin * Sum(weights)) : 0;
  const float loss = Softplus(margin, weights, scores) - linear;
  if (target > 0) AddScaled(-target, weights, scores);
  return loss;
}

// Σ w (s + margin - y)²
double Squared(float margin, float target, ConstRow weights, Row scores) {
  return SquaredError(margin - target, weights, scores);
}

// A loss of each score by itself, summed over the candidates. The self-adversarial loss is the
// logistic one with the answers and the negatives each counting for half.
double Pointwise(const Settings& settings, float weight, Row answers, Row negatives) {
  const auto loss_of = settings.loss == Loss::kSquared ? Squared : Logistic;
  const bool halves = settings.loss == Loss::kSelfAdversarial;
  // Under 1vsAll a triple has the group's other answers for negatives, which averages to a soft
  // label.
  const bool soft = !halves && settings.candidates == Candidates::kOneVsAll;
  const bool averaged = halves || settings.sampled();
  const Targets y = TargetsFor(settings, soft ? 1 / Size(answers) : 1, answers, negatives);
  if (halves) weight /= 2;
  const double loss =
      loss_of(settings.margin, y.answer,
              EqualWeights(answers, averaged ? weight / Size(answers) : weight), answers);
  return loss +
         loss_of(settings.margin, y.negative,
                 NegativeWeights(settings, negatives, halves ? weight : weight * Size(negatives)),
                 negatives);
}

// The mean over pairs of max(0, margin - answer + negative).
double Margin(const Settings& settings, float weight, Row answers, Row negatives) {
  const ConstRow weights = NegativeWeights(settings, negatives, weight / Size(answers));
  thread_local std::vector<float> slopes;
  slopes.assign(negatives.size(), 0);
  double loss = 0;
  for (float& answer : answers) {
    const auto [sum, active] = Hinge(settings.margin - answer, weights, negatives, slopes);
    loss += sum;
    answer = -active;
  }
  Convert(slopes, negatives);
  return loss;
}

}  // namespace

double DifferentiateLoss(const Settings& settings, float weight, Row answers, Row negatives,
                         Row near) {
  if (settings.loss == Loss::kCrossEntropy)
    return CrossEntropy(settings, weight, answers, negatives, near);
  if (settings.loss == Loss::kMargin) return Margin(settings, weight, answers, negatives);
  return Pointwise(settings, weight, answers, negatives);
}

}  // namespace kgserve
