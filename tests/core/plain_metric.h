#ifndef KGSERVE_TESTS_CORE_PLAIN_METRIC_H_
#define KGSERVE_TESTS_CORE_PLAIN_METRIC_H_

#include <array>
#include <cmath>
#include <span>

#include "core/base/matrix.h"
#include "core/kernels/metric.h"

namespace kgserve {

struct MetricShape {
  Metric metric;
  int query_planes;
  int candidate_planes;
};

inline constexpr auto kMetricShapes = std::to_array<MetricShape>({
    {Metric::kDot, 1, 1},
    {Metric::kSquaredL2, 1, 1},
    {Metric::kModuli, 2, 2},
});

// Each metric as a plain loop, in double precision.
template <typename T>
double PlainMetric(const MetricShape& shape, std::span<T> q, std::span<T> c) {
  const size_t n = q.size() / shape.query_planes;
  double sum = 0;
  for (size_t i = 0; i < n; ++i) {
    const double gap = static_cast<double>(q[i]) - c[i];
    switch (shape.metric) {
      case Metric::kDot:
        sum += static_cast<double>(q[i]) * c[i];
        break;
      case Metric::kSquaredL2:
        sum -= gap * gap;
        break;
      case Metric::kModuli:
        sum -= std::hypot(gap, static_cast<double>(q[n + i]) - c[n + i]);
        break;
    }
  }
  return sum;
}

}  // namespace kgserve

#endif  // KGSERVE_TESTS_CORE_PLAIN_METRIC_H_
