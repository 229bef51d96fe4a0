#include "core/evidence/ranker.h"

#include <algorithm>

#include "core/kernels/product.h"

namespace kgserve {
namespace {

using W = RankerWeights;

void Rectify(Matrix& matrix) {
  for (float& value : matrix.values()) value = std::max(value, 0.0F);
}

}  // namespace

void Standardize(const Matrix& scaling, MatrixView features) {
  for (int row = 0; row < features.rows; ++row) {
    for (int i = 0; i < W::kFeatures; ++i)
      features[row][i] = (features[row][i] - scaling[0][i]) * scaling[1][i];
  }
}

Row RankerPass::Forward(const W& weights, int way, ConstMatrixView features) {
  way_ = way;
  features_ = features;
  Multiply(features, weights.first.view(), Transpose::kSecond,
           first_.Resize(features.rows, W::kFirst).view());
  Rectify(first_);
  Multiply(first_.view(), weights.second.view(), Transpose::kSecond,
           second_.Resize(features.rows, W::kSecond).view());
  Rectify(second_);
  const MatrixView logits = logits_.Resize(1, features.rows).view();
  Multiply(weights.linear.view().Rows(way, 1), features, Transpose::kSecond, logits);
  MultiplyAdd(weights.last.view(), second_.view(), Transpose::kSecond, logits);
  return logits[0];
}

void RankerPass::Backward(const W& weights, W& gradient) {
  const ConstRow d_logits = logits_[0];
  MultiplyAdd(logits_.view(), features_, Transpose::kNeither, gradient.linear.view().Rows(way_, 1));
  MultiplyAdd(logits_.view(), second_.view(), Transpose::kNeither, gradient.last.view());
  // The second layer gives way to its own gradient.
  const ConstRow last = weights.last[0];
  for (int row = 0; row < features_.rows; ++row) {
    std::ranges::transform(second_[row], last, second_[row].begin(),
                           [d = d_logits[row]](float out, float weight) {
                             return static_cast<float>(out > 0) * d * weight;
                           });
  }
  MultiplyAdd(second_.view(), first_.view(), Transpose::kFirst, gradient.second.view());
  Multiply(second_.view(), weights.second.view(), Transpose::kNeither,
           d_first_.Resize(features_.rows, W::kFirst).view());
  std::ranges::transform(first_.values(), d_first_.values(), d_first_.values().begin(),
                         [](float out, float d) { return out > 0 ? d : 0; });
  MultiplyAdd(d_first_.view(), features_, Transpose::kFirst, gradient.first.view());
}

}  // namespace kgserve
