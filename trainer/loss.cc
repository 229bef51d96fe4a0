#include "trainer/loss.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/kernels/rows.h"

namespace kgserve {
namespace {

float Size(ConstRow row) { return static_cast<float>(row.size()); }

// One weight for each of `size` scores. The memory is the thread's, until its next call.
Row Weights(size_t size, float value) {
  thread_local std::vector<float> weights;
  weights.assign(size, value);
  return weights;
}

// The mean over the answers of -log softmax(answer), with one softmax over all the scores.
double CrossEntropy(float weight, Row answers, Row negatives) {
  const float top = std::max(Max(answers), Max(negatives));
  const float mean = std::reduce(answers.begin(), answers.end()) / Size(answers);
  const float total = Exponentiate(1, -top, answers) + Exponentiate(1, -top, negatives);
  Affine(weight / total, -weight / Size(answers), answers);
  Affine(weight / total, 0, negatives);
  return weight * (std::log(total) + top - mean);
}

// -log sigmoid(margin + answer), and -log sigmoid(-margin - negative) weighted by a softmax over
// the negatives, each counting for half. The softmax is a constant to the gradient (Sun et al.,
// 2019).
double SelfAdversarial(const Settings& settings, float weight, Row answers, Row negatives) {
  Affine(-1, 0, answers);
  double loss =
      Softplus(-settings.margin, Weights(answers.size(), weight / 2 / Size(answers)), answers);
  Affine(-1, 0, answers);
  if (negatives.empty()) return loss;

  const Row hardness = Weights(negatives.size(), 0);
  AddScaled(settings.temperature, negatives, hardness);
  Affine(weight / 2 / Exponentiate(1, -Max(hardness), hardness), 0, hardness);
  return loss + Softplus(settings.margin, hardness, negatives);
}

}  // namespace

double DifferentiateLoss(const Settings& settings, float weight, Row answers, Row negatives) {
  switch (settings.loss) {
    case Loss::kCrossEntropy:
      return CrossEntropy(weight, answers, negatives);
    case Loss::kSelfAdversarial:
      return SelfAdversarial(settings, weight, answers, negatives);
  }
  return NAN;
}

}  // namespace kgserve
