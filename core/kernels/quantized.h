// Tables and queries at eight bits a value, with what it takes to bound the error of their scores.

#ifndef KGSERVE_CORE_KERNELS_QUANTIZED_H_
#define KGSERVE_CORE_KERNELS_QUANTIZED_H_

#include <cstdint>
#include <vector>

#include "core/base/matrix.h"
#include "core/base/thread_pool.h"
#include "core/kernels/metric.h"

namespace kgserve {

// A table is stored in panels of this many rows, so that one word has a bit for each.
inline constexpr int kPanelRows = 64;

// As many queries as share a pass over a panel with all their sums in registers.
inline constexpr int kMaxProbes = 6;

// The widest row whose integer dot product fits in 32 bits, rounded down to a power of two.
inline constexpr int kMaxWidth = 1 << 16;

// How a scan brackets the scores of a metric.
enum class Bracket {
  kByDots,   // From the integer dot product of two sets of codes.
  kByTerms,  // From the metric itself, on decoded rows.
  kExact,    // The table has no codes: the scan scores its f32 rows.
};

constexpr Bracket BracketOf(Metric metric) {
  if (metric == Metric::kDot || metric == Metric::kSquaredL2 || metric == Metric::kL2)
    return Bracket::kByDots;
  if (metric == Metric::kGaussianKl || metric == Metric::kGaussianLikelihood)
    return Bracket::kExact;
  return Bracket::kByTerms;
}

// How a vector x relates to its approximation x̂ = scale * code.
struct Rounding {
  float scale = 0;
  float norm = 0;          // At least ‖x‖.
  float error = 0;         // At least ‖x - x̂‖.
  float l1_error = 0;      // At least ‖x - x̂‖₁.
  float squared_norm = 0;  // ‖x‖²
};

// Writes the codes of a row of `planes` planes down its column of a panel, from `quads` on.
Rounding QuantizeRow(ConstRow row, int planes, uint32_t* quads);

// The same at four bits, with 8 added to each code. A word holds two quads: the first in its low
// nibbles. Returns the scale.
float QuantizeToNibbles(ConstRow row, uint32_t* words);

// Each row e is approximated by ê = scale * (code - 128).
//
// Four neighbouring codes of a row make a quad, which is one 32-bit word. A panel holds the first
// quad of each of its rows, then the second of each, and so on. A SIMD lane therefore follows one
// row from start to end, and no sum ever crosses lanes.
struct QuantizedTable {
  // `rows` must outlive the table.
  QuantizedTable(Metric metric, ConstMatrixView rows, ThreadPool& pool);

  int panels() const { return codes.rows(); }

  Metric metric;
  ConstMatrixView rows;
  int planes;
  int plane_length;
  int quads_per_plane;
  BasicMatrix<uint32_t> codes;  // A panel a row.

  // A value for each row, padded to whole panels.
  Buffer<float> scale;
  Buffer<float> error;  // ‖e - ê‖, or its L1 norm for a sum of distances; plus room for rounding.
  Buffer<float> norm;          // At least ‖ê‖.
  Buffer<float> squared_norm;  // ‖e‖²
};

// Borrows the query's values.
struct QuantizedQuery {
  QuantizedQuery(Metric metric, ConstRow query);

  ConstRow values;
  std::vector<int8_t> codes;  // Padded to whole pairs of quads.
  // For CPUs without an 8-bit dot product: each quad (a, b, c, d) as (a, c, b, d).
  std::vector<int16_t> wide_codes;
  int32_t code_sum = 0;
  Rounding rounding;
  float steepness;  // The most that a term changes for each unit that a candidate's value moves.
};

// Bounds the relative error of an f32 sum of `width` terms and a few operations around it, whatever
// the order of summation, with a factor of two to spare.
inline float RoundingSlack(int width) { return static_cast<float>(width + 16) * 0x1p-23F; }

}  // namespace kgserve

#endif  // KGSERVE_CORE_KERNELS_QUANTIZED_H_
