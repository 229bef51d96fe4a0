// Brackets f32 scores from eight-bit codes: the inner loop of exact search.
//
// With q̂ and ê the quantised vectors, |q·e - q̂·ê| ≤ ‖q‖‖e - ê‖ + ‖q - q̂‖‖ê‖. An L2 distance is a
// dot product and two norms. A sum of distances moves by at most ‖e - ê‖₁, times the steepness of
// its terms, when ê stands in for e.
// Each bound is widened by the most that rounding can move either side, so it holds for the very
// floats that ScoreBlock returns.

#ifndef KGSERVE_CORE_KERNELS_SCAN_H_
#define KGSERVE_CORE_KERNELS_SCAN_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <span>

#include "core/kernels/quantized.h"

namespace kgserve {

// A query on its way through a table. The score of row j is (metric + bias[j]) + offset.
struct Probe {
  QuantizedQuery query;
  const float* bias = nullptr;  // Optional; padded to whole panels.
  float offset = 0;
  const float* gain = nullptr;  // Instead of a bias: the score is metric * gain[j].
  float floor = -INFINITY;
  float ceiling = INFINITY;
};

// One probe's result for one panel. Entries past the end of the table are unspecified.
struct PanelBounds {
  alignas(64) std::array<float, kPanelRows> lower;
  alignas(64) std::array<float, kPanelRows> upper;
  uint64_t below_floor;    // Bit j: upper[j] < floor.
  uint64_t above_ceiling;  // Bit j: lower[j] > ceiling.
};

// Fills bounds[i] for each of 1 to kMaxProbes probes.
void BoundPanel(const QuantizedTable& table, int panel, std::span<const Probe> probes,
                PanelBounds* bounds);

}  // namespace kgserve

#endif  // KGSERVE_CORE_KERNELS_SCAN_H_
