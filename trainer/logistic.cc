#include "trainer/logistic.h"

#include <Eigen/Cholesky>
#include <algorithm>

namespace kgserve {
namespace {

using Eigen::ArrayXd;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double kSharedPrecision = 0.3;

struct Examples {
  MatrixXd features;  // One a row.
  ArrayXd labels;
  ArrayXd weights;
};

// Newton's method, on the log-likelihood with a Gaussian prior around `center`.
VectorXd Maximize(const Examples& data, const VectorXd& center, double precision) {
  const auto cost = [&](const VectorXd& w) {
    const ArrayXd z = data.features * w;
    const ArrayXd softplus = z.max(0) + (1 + (-z.abs()).exp()).log();
    return (data.weights * (softplus - data.labels * z)).sum() +
           precision / 2 * (w - center).squaredNorm();
  };
  VectorXd w = center;
  double least = cost(w);
  for (int iteration = 0; iteration < 50; ++iteration) {
    const ArrayXd p = 1 / (1 + (-data.features * w).array().exp());
    const VectorXd slope = data.features.transpose() * (data.weights * (p - data.labels)).matrix() +
                           precision * (w - center);
    MatrixXd curvature = data.features.transpose() *
                         (data.weights * p * (1 - p)).matrix().asDiagonal() * data.features;
    curvature.diagonal().array() += precision;
    VectorXd step = curvature.llt().solve(slope);
    if (!(step.dot(slope) > 1e-3)) break;
    // Far from the optimum a whole step can overshoot.
    double next = cost(w - step);
    for (int halvings = 0; halvings < 30 && !(next < least); ++halvings)
      next = cost(w - (step /= 2));
    if (!(next < least)) break;
    w -= step;
    least = next;
  }
  return w;
}

}  // namespace

void LogisticFit::Add(int relation, ConstRow features, bool positive, double weight) {
  features_.insert(features_.end(), features.begin(), features.end());
  relation_of_.push_back(relation);
  labels_.push_back(positive ? 1 : 0);
  weights_.push_back(weight);
}

Matrix LogisticFit::Solve() const {
  const auto count = std::ssize(labels_);
  const auto positives = std::ranges::count(labels_, 1.0);
  if (std::min(positives, count - positives) < kLeastOfEachLabel) return {};
  const int width = static_cast<int>(std::ssize(features_) / count);
  Examples all = {Eigen::MatrixXf::Map(features_.data(), width, count).transpose().cast<double>(),
                  ArrayXd::Map(labels_.data(), count), ArrayXd::Map(weights_.data(), count)};

  // Priors are fair only between features of one scale. A constant feature becomes zero.
  Eigen::RowVectorXd mean = all.features.colwise().mean();
  mean[0] = 0;
  all.features.rowwise() -= mean;
  const ArrayXd deviation = all.features.array().square().colwise().mean().sqrt();
  const VectorXd scale = (deviation > 1e-6).select(deviation.inverse(), 0);
  all.features *= scale.asDiagonal();
  const VectorXd shared = Maximize(all, VectorXd::Zero(width), kSharedPrecision);

  std::vector<std::vector<int>> rows(relations_);
  for (int i = 0; i < count; ++i) rows[relation_of_[i]].push_back(i);
  Matrix result(relations_, width);
  for (int relation = 0; relation < relations_; ++relation) {
    const std::vector<int>& own = rows[relation];
    VectorXd w = own.empty()
                     ? shared
                     : Maximize({all.features(own, Eigen::all), all.labels(own), all.weights(own)},
                                shared, shrinkage_);
    w = w.cwiseProduct(scale);
    w[0] -= mean.dot(w);
    Eigen::VectorXf::Map(result[relation].data(), width) = w.cast<float>();
  }
  return result;
}

}  // namespace kgserve
