#include "trainer/proposer.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <boost/random/sobol.hpp>
#include <numbers>

namespace kgserve {
namespace {

using Point = Proposer::Point;

constexpr int kMostRefusals = 2000;
constexpr size_t kMostObserved = 150;
constexpr int kCandidates = 600;
constexpr size_t kParents = 4;
constexpr int kKernelTrials = 150;
constexpr double kNoise = 0.03;

// Of mean 0 and variance 1, with a Matérn 5/2 kernel and a length scale for each axis.
class GaussianProcess {
 public:
  GaussianProcess(std::span<const int> axes, std::span<const Proposer::Observation> seen,
                  std::vector<double> scales)
      : axes_(axes), seen_(seen), scales_(std::move(scales)) {
    const auto count = std::ssize(seen);
    Eigen::MatrixXd covariance(count, count);
    Eigen::VectorXd values(count);
    for (int i = 0; i < count; ++i) {
      covariance.col(i) = CovarianceWith(seen[i].point);
      covariance(i, i) += kNoise;
      values[i] = seen[i].value;
    }
    factors_.compute(covariance);
    weights_ = factors_.solve(values);
    // The log of the likelihood, and of a prior that keeps scales near 1.
    evidence_ = -values.dot(weights_) / 2 - factors_.matrixLLT().diagonal().array().log().sum();
    for (const double scale : scales_) evidence_ -= std::pow(std::log(scale), 2) / 2;
  }

  double evidence() const { return evidence_; }
  const std::vector<double>& scales() const { return scales_; }

  double ExpectedImprovement(const Point& point, double best) const {
    const Eigen::VectorXd covariance = CovarianceWith(point);
    const double spread = std::sqrt(std::max(1e-9, 1 - covariance.dot(factors_.solve(covariance))));
    const double z = (covariance.dot(weights_) - best) / spread;
    return spread * (z * std::erfc(-z / std::numbers::sqrt2) / 2 +
                     std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi));
  }

 private:
  Eigen::VectorXd CovarianceWith(const Point& point) const {
    Eigen::VectorXd covariance(seen_.size());
    for (int i = 0; i < covariance.size(); ++i) {
      double square = 0;
      for (size_t axis = 0; axis < axes_.size(); ++axis) {
        const double gap = point[axis] - seen_[i].point[axis];
        square += std::pow((axes_[axis] > 0 && gap != 0 ? 1 : gap) / scales_[axis], 2);
      }
      const double r = std::sqrt(5 * square);
      covariance[i] = (1 + r + r * r / 3) * std::exp(-r);
    }
    return covariance;
  }

  std::span<const int> axes_;
  std::span<const Proposer::Observation> seen_;
  std::vector<double> scales_;
  Eigen::LLT<Eigen::MatrixXd> factors_;
  Eigen::VectorXd weights_;
  double evidence_;
};

// Best first, with each value replaced by the logit of its rank.
std::vector<Proposer::Observation> Ranked(std::span<const Proposer::Observation> seen) {
  std::vector<Proposer::Observation> ranked(seen.begin(), seen.end());
  std::ranges::stable_sort(ranked, std::greater(), &Proposer::Observation::value);
  ranked.resize(std::min(ranked.size(), kMostObserved));
  for (size_t i = 0; i < ranked.size(); ++i) {
    const double above = (static_cast<double>(i) + 0.5) / static_cast<double>(ranked.size());
    ranked[i].value = std::log((1 - above) / above) * std::numbers::sqrt3 / std::numbers::pi;
  }
  return ranked;
}

}  // namespace

Point Proposer::Explore(Admit admit) {
  boost::random::sobol sequence(axes_.size());
  sequence.seed(explored_);
  for (int attempt = 0; attempt < kMostRefusals; ++attempt) {
    ++explored_;
    Point point(axes_.size());
    for (Rng shift = shift_; double& at : point)
      at = std::fmod(static_cast<double>(sequence()) * 0x1p-64 + shift.Uniform(), 1);
    if (admit(point)) return point;
  }
  return {};
}

Point Proposer::Refine(std::span<const Observation> seen, Admit admit) {
  const std::vector<Observation> ranked = Ranked(seen);
  GaussianProcess process(axes_, ranked, std::vector<double>(axes_.size(), 1));
  for (int trial = 0; trial < kKernelTrials; ++trial) {
    std::vector<double> scales = process.scales();
    scales[trial % scales.size()] *= std::exp(0.7 * rng_.Normal());
    if (GaussianProcess other(axes_, ranked, std::move(scales));
        other.evidence() > process.evidence())
      process = std::move(other);
  }

  // Candidates stray from the best points: a few of them far, and most a little.
  Point chosen;
  double most = -1;
  for (int candidate = 0; candidate < kCandidates; ++candidate) {
    Point point = ranked[rng_.Below(static_cast<int64_t>(std::min(kParents, ranked.size())))].point;
    const double daring = std::pow(rng_.Uniform(), 2);
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      if (axes_[axis] == 0) {
        point[axis] = std::clamp(point[axis] + (0.05 + 0.4 * daring) * rng_.Normal(), 0.0, 1.0);
      } else if (rng_.Uniform() < daring / 2) {
        point[axis] = rng_.Uniform();
      }
    }
    if (!admit(point)) continue;
    if (const double gain = process.ExpectedImprovement(point, ranked[0].value); gain > most) {
      most = gain;
      chosen = std::move(point);
    }
  }
  return chosen;
}

}  // namespace kgserve
