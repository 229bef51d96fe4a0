#ifndef KGSERVE_CORE_KERNELS_METRIC_H_
#define KGSERVE_CORE_KERNELS_METRIC_H_

namespace kgserve {

// How a query q is compared with a candidate c. Higher is better, so distances are negated.
//
// A vector is one or more planes of equal length, laid end to end: a complex vector is its real
// parts, then its imaginary parts. Every metric is a sum of one term for each position in a plane.
enum class Metric {
  kDot,        // Σ q c
  kSquaredL2,  // -Σ (q - c)²
  kModuli,     // -Σ |q - c|, over complex numbers
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_KERNELS_METRIC_H_
