#include "core/kernels/sketch.h"

#include <algorithm>
#include <numeric>

#define HWY_WANT_AVX3_DL  // AVX-512 with the 8-bit dot product.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/sketch.cc"
#include "hwy/foreach_target.h"

#include "core/kernels/quad_dots-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kgserve::HWY_NAMESPACE {
namespace {

// Writes a whole vector at `size`, and returns the new size. Compressing in registers is far
// faster on AMD's CPUs than a compressing store.
HWY_INLINE int Append(Floats estimates, Ints slots, Floats floor, int size, float* kept_estimates,
                      int32_t* kept_slots) {
  const auto keep = estimates >= floor;
  hn::StoreU(hn::Compress(estimates, keep), kFloats, kept_estimates + size);
  hn::StoreU(hn::Compress(slots, hn::RebindMask(kInts, keep)), kInts, kept_slots + size);
  return size + static_cast<int>(hn::CountTrue(kFloats, keep));
}

// Bisects the range of the values. A pass costs an instruction for a vector of them, where a
// selection by comparisons mispredicts a branch for nearly each.
float Threshold(ConstRow values, int n, int slack) {
  if (std::ssize(values) <= n + slack) return -INFINITY;
  Floats least = Splat(INFINITY);
  Floats most = Splat(-INFINITY);
  ForEachVector(values.size(), [&](auto at) KG_SIMD {
    least = at.Select(hn::Min(least, at.Load(values.data())), least);
    most = at.Select(hn::Max(most, at.Load(values.data())), most);
  });
  float low = hn::GetLane(hn::MinOfLanes(kFloats, least));  // At least n reach it.
  float high = std::nextafter(hn::GetLane(hn::MaxOfLanes(kFloats, most)), INFINITY);  // Fewer do.
  for (float middle = 0; (middle = low / 2 + high / 2) > low && middle < high;) {
    int64_t reaching = 0;
    ForEachVector(values.size(), [&](auto at) KG_SIMD {
      const Floats value = at.Select(at.Load(values.data()), Splat(-INFINITY));
      reaching += static_cast<int64_t>(hn::CountTrue(kFloats, value >= Splat(middle)));
    });
    if (static_cast<uint64_t>(reaching - n) <= static_cast<uint64_t>(slack)) return middle;
    (reaching >= n ? low : high) = middle;
  }
  return low;
}

void DropBelowFloor(Shortlist& list) {
  float* estimates = list.estimates.data();
  int32_t* slots = list.slots.data();
  const Floats floor = Splat(list.floor);
  int kept = 0;
  ForEachVector(list.size, [&](auto at) KG_SIMD {
    kept = Append(at.Select(at.Load(estimates), Splat(NAN)), hn::LoadU(kInts, slots + at.offset),
                  floor, kept, estimates, slots);
  });
  list.size = kept;
}

HWY_NOINLINE void MakeRoom(Shortlist& list) {
  list.Trim(list.wanted / 4);
  // Ties can leave it nearly as full as it was.
  list.Reserve(std::max(list.size + list.size / 2, 2 * list.wanted));
}

template <int kBits, int kProbes>
HWY_NOINLINE void ScanPanels(const SketchTable& table, int first, int end,
                             SketchProbe* const* probes) {
  constexpr int kVectors = TileVectors(kProbes);
  const int words = table.codes.cols() / kPanelRows;
  const auto query = [&](int i) -> const QuantizedQuery& { return probes[i]->query; };
  for (int slot = first * kPanelRows; slot < end * kPanelRows; slot += kVectors * kLanes) {
    KG_UNROLL for (int i = 0; i < kProbes; ++i) {
      Shortlist& list = probes[i]->shortlist;
      if (HWY_UNLIKELY(list.size + kPanelRows > std::ssize(list.slots))) MakeRoom(list);
    }
    Ints dots[kProbes][kVectors];
    TileDots<kBits>(&table.codes[slot / kPanelRows][slot % kPanelRows], words, query, dots);
    KG_UNROLL for (int i = 0; i < kProbes; ++i) {
      Shortlist& list = probes[i]->shortlist;
      const float* bias = probes[i]->bias;
      const Floats floor = Splat(list.floor);
      Floats estimates[kVectors];
      auto reaching = hn::FirstN(kFloats, 0);
      KG_UNROLL for (int v = 0; v < kVectors; ++v) {
        const WholeVector at = {static_cast<size_t>(slot + v * kLanes)};
        estimates[v] = hn::MulAdd(hn::ConvertTo(kFloats, dots[i][v]) * at.Load(table.scale.data()),
                                  Splat(query(i).rounding.scale), Splat(probes[i]->offset));
        if (bias != nullptr) estimates[v] = estimates[v] + at.Load(bias);
        reaching = hn::Or(reaching, estimates[v] >= floor);
      }
      if (hn::AllFalse(kFloats, reaching)) continue;
      float* kept_estimates = list.estimates.data();
      int32_t* kept_slots = list.slots.data();
      int size = list.size;
      KG_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Ints slots = hn::Iota(kInts, 0) + hn::Set(kInts, slot + v * kLanes);
        size = Append(estimates[v], slots, floor, size, kept_estimates, kept_slots);
      }
      list.size = size;
    }
  }
}

void ScanSketches(const SketchTable& table, int first, int end,
                  std::span<SketchProbe* const> probes) {
  InGroups<kMaxProbes, 4, 2, 1>(static_cast<int>(probes.size()), [&](auto count, int i) KG_SIMD {
    (table.bits == 4 ? ScanPanels<4, count> : ScanPanels<8, count>)(table, first, end, &probes[i]);
  });
}

}  // namespace
}  // namespace kgserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kgserve {

SketchTable::SketchTable(int panels, int width, int bits)
    : bits(bits),
      codes(panels, DivideRoundingUp(width * bits, 32) * kPanelRows),
      scale(static_cast<size_t>(panels) * kPanelRows, NAN) {
  codes.Zero();
}

void SketchTable::Set(int slot, ConstRow row) {
  uint32_t* words = &codes[slot / kPanelRows][slot % kPanelRows];
  scale[slot] = bits == 4 ? QuantizeToNibbles(row, words) : QuantizeRow(row, 1, words).scale;
}

void Shortlist::Reset(int most) {
  wanted = most;
  size = 0;
  floor = -INFINITY;
  Reserve(2 * most);
}

void Shortlist::Reserve(int entries) {
  // In whole panels, because a trim loads and stores whole vectors.
  const size_t room = (DivideRoundingUp<size_t>(entries, kPanelRows) + 2) * kPanelRows;
  estimates.resize(room);
  slots.resize(room);
}

HWY_EXPORT(Threshold);
float Shortlist::Threshold(int n, int slack) const {
  return HWY_DYNAMIC_DISPATCH(Threshold)(ConstRow(estimates).first(size), n, slack);
}

HWY_EXPORT(DropBelowFloor);
void Shortlist::Trim(int slack) {
  floor = std::max(floor, Threshold(wanted, slack));
  HWY_DYNAMIC_DISPATCH(DropBelowFloor)(*this);
}

HWY_EXPORT(ScanSketches);
void ScanSketches(const SketchTable& table, int first, int end,
                  std::span<SketchProbe* const> probes) {
  HWY_DYNAMIC_DISPATCH(ScanSketches)(table, first, end, probes);
}

}  // namespace kgserve
#endif  // HWY_ONCE
