#ifndef KGSERVE_TESTS_CORE_PLAIN_METRIC_H_
#define KGSERVE_TESTS_CORE_PLAIN_METRIC_H_

#include <array>
#include <cmath>
#include <numbers>
#include <span>
#include <vector>

#include "core/base/matrix.h"
#include "core/kernels/metric.h"
#include "tests/support.h"

namespace kgserve {

struct MetricShape {
  Metric metric;
  int query_planes;
  int candidate_planes;
};

inline constexpr auto kMetricShapes = std::to_array<MetricShape>({
    {Metric::kDot, 1, 1},
    {Metric::kSquaredL2, 1, 1},
    {Metric::kL2, 1, 1},
    {Metric::kL1, 1, 1},
    {Metric::kModuli, 2, 2},
    {Metric::kTorusL1, 1, 1},
    {Metric::kTorusL2, 1, 1},
    {Metric::kTorusChord, 1, 1},
    {Metric::kSine, 2, 1},
    {Metric::kGaussianKl, 3, 2},
    {Metric::kGaussianLikelihood, 3, 2},
});

// Random vectors of the given planes. A Gaussian's planes after the first are variances.
inline Matrix RandomVectors(Metric metric, int rows, int planes, int length, Rng& rng) {
  Matrix vectors = RandomMatrix(rows, planes * length, rng);
  for (int i = 0; i < rows && metric >= Metric::kGaussianKl; ++i) {
    for (float& variance : vectors[i].subspan(length)) variance = 0.5F + std::abs(variance);
  }
  return vectors;
}

// Each metric as a plain loop, in double precision.
template <typename T>
double PlainMetric(const MetricShape& shape, std::span<T> query, std::span<T> candidate) {
  using std::numbers::pi;
  const std::vector<double> q(query.begin(), query.end());
  const std::vector<double> c(candidate.begin(), candidate.end());
  const size_t n = q.size() / shape.query_planes;
  const auto term = [&](size_t i) {
    const double gap = q[i] - c[i];
    const double arc = std::abs(std::remainder(gap, 1));
    switch (shape.metric) {
      case Metric::kDot:
        return -q[i] * c[i];
      case Metric::kSquaredL2:
      case Metric::kL2:
        return gap * gap;
      case Metric::kL1:
        return std::abs(gap);
      case Metric::kModuli:
        return std::hypot(gap, q[n + i] - c[n + i]);
      case Metric::kTorusL1:
        return 2 * arc;
      case Metric::kTorusL2:
        return 4 * arc * arc;
      case Metric::kTorusChord:
        return (2 - 2 * std::cos(2 * pi * gap)) / 4;
      case Metric::kSine:
        return std::abs(q[n + i] * std::sin(pi * gap));
      case Metric::kGaussianKl: {
        const double spread = q[n + i] + c[n + i];
        return ((spread + gap * gap) / q[2 * n + i] + std::log(q[2 * n + i] / spread) - 1) / 2;
      }
      case Metric::kGaussianLikelihood: {
        const double variance = q[n + i] + q[2 * n + i] + c[n + i];
        return (gap * gap / variance + std::log(2 * pi * variance)) / 2;
      }
    }
    return 0.0;
  };
  double sum = 0;
  for (size_t i = 0; i < n; ++i) sum += term(i);
  return shape.metric == Metric::kL2 ? -std::sqrt(sum) : -sum;
}

}  // namespace kgserve

#endif  // KGSERVE_TESTS_CORE_PLAIN_METRIC_H_
