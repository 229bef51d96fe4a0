// Estimates dot products from rows of small codes, and keeps the best: the inner loop of
// approximate search.

#ifndef KGSERVE_CORE_KERNELS_SKETCH_H_
#define KGSERVE_CORE_KERNELS_SKETCH_H_

#include <cmath>
#include <cstdint>
#include <span>

#include "core/base/matrix.h"
#include "core/kernels/quantized.h"

namespace kgserve {

// Panels of codes, as in QuantizedTable. A slot is the place of one row, and may stay empty.
struct SketchTable {
  // A code has 4 or 8 bits.
  SketchTable(int panels, int width, int bits);

  // Threads may set different slots at once.
  void Set(int slot, ConstRow row);

  int bits;
  BasicMatrix<uint32_t> codes;  // A panel a row.
  Buffer<float> scale;          // NaN in an empty slot, whose estimate then reaches no floor.
};

// The slots with the highest estimates, in no order. It holds more than it wants between trims.
struct Shortlist {
  // Empties the list, and keeps its memory.
  void Reset(int most);
  // Makes room for this many entries, and a panel more.
  void Reserve(int entries);
  // The highest value that `n` of the estimates reach, to within `slack` more of them.
  float Threshold(int n, int slack) const;
  // Leaves the best `wanted`, any that tie with the last, and at most `slack` others.
  void Trim(int slack = 0);

  int wanted = 0;
  int size = 0;
  float floor = -INFINITY;  // Nothing below it can be among the best.
  Buffer<float> estimates;
  Buffer<int32_t> slots;
};

// The estimate for a slot is (its dot product + offset) + bias[slot].
struct SketchProbe {
  QuantizedQuery query;
  const float* bias = nullptr;  // Optional; one for each slot.
  float offset = 0;
  Shortlist shortlist = {};
};

// Offers every row of the panels [first, end) to each probe's shortlist.
void ScanSketches(const SketchTable& table, int first, int end,
                  std::span<SketchProbe* const> probes);

}  // namespace kgserve

#endif  // KGSERVE_CORE_KERNELS_SKETCH_H_
