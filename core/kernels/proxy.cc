#include "core/kernels/proxy.h"

#include <Eigen/Core>
#include <numbers>

#include "core/kernels/rows.h"

namespace kgserve {
namespace {

enum class Proxy {
  kItself,
  kSquares,  // -½‖q - c‖² is q·c - ½‖c‖², less a constant. It stands in for L1 as well.
  kShrunk,   // The same, with each modulus raised to the power ⅔.
  kCircles,    // cos 2π(q - c) is the dot product of two points on a circle.
  kGaussians,  // The square is expanded, and the logarithm taken to first order.
};

Proxy ProxyOf(Metric metric) {
  if (metric == Metric::kDot) return Proxy::kItself;
  if (metric == Metric::kModuli) return Proxy::kShrunk;
  if (!IsCurved(metric)) return Proxy::kSquares;
  return metric < Metric::kGaussianKl ? Proxy::kCircles : Proxy::kGaussians;
}

auto Plane(ConstRow row, size_t plane, size_t length) {
  return Eigen::ArrayXf::Map(&row[plane * length], static_cast<ptrdiff_t>(length));
}
auto Plane(Row row, size_t plane, size_t length) {
  return Eigen::ArrayXf::Map(&row[plane * length], static_cast<ptrdiff_t>(length));
}

void OnCircles(ConstRow vector, Row features) {
  const size_t length = features.size() / 2;
  const auto angles = Plane(vector, 0, length) * (2 * std::numbers::pi_v<float>);
  Plane(features, 0, length) = angles.cos();
  Plane(features, 1, length) = angles.sin();
}

// A sum of moduli forgives a few large gaps, such as those to a hub, which would dominate a sum of
// squares. Of the powers that were tried, this one needed the least work.
void Shrink(ConstRow vector, Row features) {
  const size_t length = vector.size() / 2;
  const auto re = Plane(vector, 0, length);
  const auto im = Plane(vector, 1, length);
  auto factor = Plane(features, 1, length);
  factor = ((re.square() + im.square() + 1e-30F).log() * (-1.0F / 6)).exp();
  Plane(features, 0, length) = re * factor;
  factor *= im;
}

constexpr float kLeastVariance = 1e-9F;

}  // namespace

int ProxyWidth(Metric metric, int candidate_width) {
  switch (ProxyOf(metric)) {
    case Proxy::kItself:
      return candidate_width;
    case Proxy::kSquares:
    case Proxy::kShrunk:
      return candidate_width + 1;
    case Proxy::kCircles:
      return 2 * candidate_width;
    default:
      return candidate_width / 2 * 3;
  }
}

void CandidateFeatures(Metric metric, ConstRow candidate, Row features) {
  switch (ProxyOf(metric)) {
    case Proxy::kSquares:
      features.back() = -Dot(candidate, candidate) / 2;
      [[fallthrough]];
    case Proxy::kItself:
      return Convert(candidate, features.first(candidate.size()));
    case Proxy::kShrunk: {
      const Row shrunk = features.first(candidate.size());
      Shrink(candidate, shrunk);
      features.back() = -Dot(shrunk, shrunk) / 2;
      return;
    }
    case Proxy::kCircles:
      return OnCircles(candidate, features);
    case Proxy::kGaussians:
      const size_t length = candidate.size() / 2;
      const auto variance = Plane(candidate, 1, length).max(kLeastVariance);
      Plane(features, 0, length) = Plane(candidate, 0, length);
      Plane(features, 1, length) = Plane(candidate, 0, length).square() + variance;
      Plane(features, 2, length) = variance.log();
  }
}

void QueryFeatures(Metric metric, ConstRow query, Row features) {
  switch (ProxyOf(metric)) {
    case Proxy::kSquares:
      features.back() = 1;
      [[fallthrough]];
    case Proxy::kItself:
      return Convert(query, features.first(query.size()));
    case Proxy::kShrunk:
      features.back() = 1;
      return Shrink(query, features);
    case Proxy::kCircles:
      return OnCircles(query, features);
    case Proxy::kGaussians:
      // The candidate's variance is taken to be near the anchor's.
      const size_t length = query.size() / 3;
      const bool kl = metric == Metric::kGaussianKl;
      const auto variance = (Plane(query, 2, length) + (kl ? 0.0F : 2.0F) * Plane(query, 1, length))
                                .max(kLeastVariance);
      Plane(features, 0, length) = Plane(query, 0, length) / variance;
      Plane(features, 1, length) = -0.5F / variance;
      Plane(features, 2, length).setConstant(kl ? 0.25F : 0);
  }
}

}  // namespace kgserve
