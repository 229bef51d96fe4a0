#ifndef KGSERVE_CORE_KERNELS_METRIC_H_
#define KGSERVE_CORE_KERNELS_METRIC_H_

namespace kgserve {

// How a query q is compared with a candidate c. Higher is better, so distances are negated.
//
// A vector is one or more planes of equal length, laid end to end: a complex vector is its real
// parts, then its imaginary parts. Every metric sums one term for each position in a plane.
enum class Metric {
  kDot,        // Σ q c
  kSquaredL2,  // -Σ (q - c)²
  kL2,         // -√Σ (q - c)²
  kL1,         // -Σ |q - c|
  kModuli,     // The same over complex numbers.

  // On a circle of length 1, where u in [0, ½] is the way from q to c.
  kTorusL1,     // -Σ 2u
  kTorusL2,     // -Σ 4u²
  kTorusChord,  // -Σ sin²(πu)
  kSine,        // -Σ |g| sin(πu), where a second plane of the query holds the gains g.

  // A query is a mean m and two variances a and r; a candidate is a mean c and a variance b.
  kGaussianKl,          // -½ Σ (a + b + (m - c)²) / r + ln(r / (a + b)) - 1
  kGaussianLikelihood,  // -½ Σ (m - c)² / v + ln(2πv), with v = a + b + r
};

// Whether vectors hold angles or variances, rather than coordinates that may be scaled or zeroed.
constexpr bool IsCurved(Metric metric) { return metric > Metric::kModuli; }

}  // namespace kgserve

#endif  // KGSERVE_CORE_KERNELS_METRIC_H_
