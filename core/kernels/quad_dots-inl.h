// Integer dot products of a panel's rows with a few queries. See quantized.h for the layout.

// Included once for each SIMD target, hence the toggling guard.
#if defined(KGSERVE_CORE_KERNELS_QUAD_DOTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KGSERVE_CORE_KERNELS_QUAD_DOTS_INL_H_
#undef KGSERVE_CORE_KERNELS_QUAD_DOTS_INL_H_
#else
#define KGSERVE_CORE_KERNELS_QUAD_DOTS_INL_H_
#endif

#include <cstring>

#include "core/kernels/quantized.h"
#include "core/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kgserve::HWY_NAMESPACE {

HWY_INLINE Ints SplatWord(const void* word) {
  int32_t value = 0;
  std::memcpy(&value, word, sizeof(value));
  return hn::Set(kInts, value);
}

HWY_INLINE Ints LoadQuads(const uint32_t* quads) {
  return hn::BitCast(kInts, hn::Load(kWords, quads));
}

// Adds to each lane the dot product of its quad and the query's. None of the forms can saturate.
HWY_INLINE Ints AddQuadDot(Ints sum, Ints quads, const QuantizedQuery& query, size_t quad) {
#if HWY_TARGET == HWY_AVX3_DL
  // Highway 1.0 has no such operation, and its target string does not enable the intrinsic.
  asm("vpdpbusd %2, %1, %0"
      : "+v"(sum.raw)
      : "v"(quads.raw), "v"(SplatWord(&query.codes[4 * quad]).raw));
  return sum;
#elif HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < 4; ++i) {
    const Ints code = hn::And(hn::ShiftRightSame(quads, 8 * i), hn::Set(kInts, 0xff));
    sum = sum + code * hn::Set(kInts, query.codes[4 * quad + i]);
  }
  return sum;
#else
  const hn::Repartition<int16_t, decltype(kInts)> halves;
  const auto pair_dots = [&](Ints codes, const int16_t* pair) KG_SIMD {
    Ints odd = hn::Zero(kInts);
    const Ints even = hn::ReorderWidenMulAccumulate(
        kInts, hn::BitCast(halves, hn::And(codes, hn::Set(kInts, 0x00ff00ff))),
        hn::BitCast(halves, SplatWord(pair)), hn::Zero(kInts), odd);
    return hn::RearrangeToOddPlusEven(even, odd);
  };
  return sum + (pair_dots(quads, &query.wide_codes[4 * quad]) +
                pair_dots(hn::ShiftRight<8>(quads), &query.wide_codes[4 * quad + 2]));
#endif
}

// The vectors of rows whose sums for this many queries fit in registers.
constexpr int TileVectors(int queries) { return kLanes >= 16 ? 4 : queries <= 2 ? 2 : 1; }

// dots[i][v]: the dot products of the codes of query(i) with those of the v-th vector of rows, each
// of which has this many words of kBits-bit codes.
template <int kBits, int kQueries, int kVectors, typename QueryAt>
HWY_INLINE void TileDots(const uint32_t* codes, int words, const QueryAt& query,
                         Ints (&dots)[kQueries][kVectors]) {
  KG_UNROLL for (int i = 0; i < kQueries; ++i) {
    // Takes back what was added to each of the table's codes.
    KG_UNROLL for (Ints& dot : dots[i]) dot =
        hn::Set(kInts, -(1 << (kBits - 1)) * query(i).code_sum);
  }
  const auto add_quad = [&](size_t quad, const auto& unpack) KG_SIMD {
    Ints quads[kVectors];
    KG_UNROLL for (int v = 0; v < kVectors; ++v) quads[v] = unpack(LoadQuads(codes + v * kLanes));
    KG_UNROLL for (int i = 0; i < kQueries; ++i) {
      KG_UNROLL for (int v = 0; v < kVectors; ++v) {
        dots[i][v] = AddQuadDot(dots[i][v], quads[v], query(i), quad);
      }
    }
  };
  const auto low_nibbles = [](Ints word)
                               KG_SIMD { return hn::And(word, hn::Set(kInts, 0x0f0f0f0f)); };
  for (size_t word = 0; word < static_cast<size_t>(words); ++word, codes += kPanelRows) {
    if constexpr (kBits == 8) {
      add_quad(word, [](Ints quads) KG_SIMD { return quads; });
    } else {
      add_quad(2 * word, low_nibbles);
      add_quad(2 * word + 1,
               [&](Ints both) KG_SIMD { return low_nibbles(hn::ShiftRight<4>(both)); });
    }
  }
}

// Calls scan(count, first) over the probes, in groups whose size is one of kCounts.
template <int... kCounts, typename Scan>
HWY_INLINE void InGroups(int probes, const Scan& scan) {
  int first = 0;
  const auto take = [&](auto count) KG_SIMD {
    for (; first + count <= probes; first += count) scan(count, first);
  };
  (take(std::integral_constant<int, kCounts>()), ...);
}

}  // namespace kgserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // KGSERVE_CORE_KERNELS_QUAD_DOTS_INL_H_
