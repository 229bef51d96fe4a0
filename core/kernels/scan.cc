#include "core/kernels/scan.h"

#include <algorithm>
#include <cstring>

#include "core/kernels/score.h"

#define HWY_WANT_AVX3_DL  // AVX-512 with the 8-bit dot product, which only this kernel uses.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/scan.cc"
#include "hwy/foreach_target.h"

#include "core/kernels/terms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kgserve::HWY_NAMESPACE {
namespace {

// Covers what underflow can take from a score, which no relative slack does.
constexpr float kUnderflowSlack = 1e-30F;

HWY_INLINE Ints SplatWord(const void* word) {
  int32_t value = 0;
  std::memcpy(&value, word, sizeof(value));
  return hn::Set(kInts, value);
}

HWY_INLINE Ints LoadQuads(const uint32_t* quads) {
  return hn::BitCast(kInts, hn::Load(kWords, quads));
}

// The code at `position` in each lane's quad.
HWY_INLINE Ints CodeAt(Ints quads, int position) {
  return hn::And(hn::ShiftRightSame(quads, 8 * position), hn::Set(kInts, 0xff));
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
  for (int i = 0; i < 4; ++i)
    sum = sum + CodeAt(quads, i) * hn::Set(kInts, query.codes[4 * quad + i]);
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

HWY_INLINE uint64_t MaskBits(hn::Mask<hn::ScalableTag<float>> mask) {
  uint64_t bits = 0;
  hn::StoreMaskBits(kFloats, mask, reinterpret_cast<uint8_t*>(&bits));
  return bits;
}

// Records the interval of the metric for one vector of rows, starting at `row`.
HWY_INLINE void Report(Floats lower, Floats upper, const Probe& probe, size_t row,
                       PanelBounds& bounds) {
  // Rounding is monotonic, so additions in the score's own order need no further slack.
  if (probe.bias != nullptr) {
    const Floats bias = hn::LoadU(kFloats, probe.bias + row);
    lower = (lower + bias) + Splat(probe.offset);
    upper = (upper + bias) + Splat(probe.offset);
  }
  const size_t column = row % kPanelRows;
  hn::Store(lower, kFloats, &bounds.lower[column]);
  hn::Store(upper, kFloats, &bounds.upper[column]);
  bounds.below_floor |= MaskBits(upper < Splat(probe.floor)) << column;
  bounds.above_ceiling |= MaskBits(lower > Splat(probe.ceiling)) << column;
}

HWY_INLINE void ReportDots(Ints dots, const QuantizedTable& table, const Probe& probe, size_t row,
                           PanelBounds& bounds) {
  const Rounding& query = probe.query.rounding;
  const auto of_rows = [&](const Buffer<float>& values)
                           KG_SIMD { return hn::Load(kFloats, &values[row]); };
  Floats estimate = hn::ConvertTo(kFloats, dots) * of_rows(table.scale) * Splat(query.scale);
  Floats radius = hn::MulAdd(Splat(query.error), of_rows(table.norm), Splat(kUnderflowSlack));
  radius = hn::MulAdd(Splat(query.norm), of_rows(table.error), radius);
  if (table.metric != Metric::kDot) {
    const Floats norms = of_rows(table.squared_norm) + Splat(query.squared_norm);
    estimate = (estimate + estimate) - norms;
    radius = hn::MulAdd(Splat(4 * RoundingSlack(table.plane_length)), norms, radius + radius);
  }
  Floats lower = estimate - radius;
  Floats upper = estimate + radius;
  if (table.metric == Metric::kL2) {
    lower = hn::Neg(hn::Sqrt(hn::Max(hn::Neg(lower), Splat(0))));
    upper = hn::Neg(hn::Sqrt(hn::Max(hn::Neg(upper), Splat(0))));
  }
  Report(lower, upper, probe, row, bounds);
}

template <int kProbes>
HWY_NOINLINE void BoundByDots(const QuantizedTable& table, int panel, const Probe* probes,
                              PanelBounds* bounds) {
  constexpr int kVectors = kLanes >= 16 ? 4 : kProbes <= 2 ? 2 : 1;
  for (size_t column = 0; column < kPanelRows; column += kVectors * kLanes) {
    Ints dots[kProbes][kVectors];
    KG_UNROLL for (int i = 0; i < kProbes; ++i) {
      // Takes back the 128 in each of the table's codes.
      KG_UNROLL for (Ints& dot : dots[i]) dot = hn::Set(kInts, -128 * probes[i].query.code_sum);
    }
    const uint32_t* codes = &table.codes[panel][column];
    for (int quad = 0; quad < table.quads_per_plane; ++quad, codes += kPanelRows) {
      Ints quads[kVectors];
      KG_UNROLL for (int v = 0; v < kVectors; ++v) quads[v] = LoadQuads(codes + v * kLanes);
      KG_UNROLL for (int i = 0; i < kProbes; ++i) {
        KG_UNROLL for (int v = 0; v < kVectors; ++v) {
          dots[i][v] = AddQuadDot(dots[i][v], quads[v], probes[i].query, quad);
        }
      }
    }
    KG_UNROLL for (int i = 0; i < kProbes; ++i) {
      KG_UNROLL for (int v = 0; v < kVectors; ++v) {
        ReportDots(dots[i][v], table, probes[i], panel * kPanelRows + column + v * kLanes,
                   bounds[i]);
      }
    }
  }
}

// Without its Newton step, a modulus is still far more accurate than the codes that it is made
// from.
struct RoughModulusTerm : ModulusTerm {
  static HWY_INLINE Floats Add(Floats sum, const Floats* q, const Floats* c) {
    const Floats squared = Squared(q, c);
    return hn::NegMulAdd(squared, FastInverseSqrt(squared), sum);
  }
};

HWY_NOINLINE void ReportTerms(Floats sum, const QuantizedTable& table, const Probe& probe,
                              size_t row, PanelBounds& bounds) {
  // The slack covers the rounding of each q - c, the floor of 1e-18 under a modulus, and the 2^-11
  // by which a rough one may be off.
  const auto length = static_cast<float>(table.plane_length);
  const Floats drift = Splat(0x1p-22F * probe.query.rounding.norm * std::sqrt(length));
  const Floats error = hn::MulAdd(hn::Load(kFloats, &table.error[row]) + drift,
                                  Splat(probe.query.steepness), Splat(2e-18F * length));
  const Floats slack = Splat(0x1p-11F + 2 * RoundingSlack(table.plane_length));
  const Floats radius = hn::MulAdd(slack, hn::Abs(sum) + error, error);
  Report(sum - radius, sum + radius, probe, row, bounds);
}

// Decodes the rows in registers and scores them with the metric's own term.
template <typename Term, int kProbes>
HWY_NOINLINE void BoundByTerms(const QuantizedTable& table, int panel, const Probe* probes,
                               PanelBounds* bounds) {
  constexpr int kVectors = kLanes < 8 ? 1 : (kProbes == 1 ? 4 : kLanes / 8);
  const size_t length = table.plane_length;
  const size_t plane_words = static_cast<size_t>(table.quads_per_plane) * kPanelRows;
  for (size_t column = 0; column < kPanelRows; column += kVectors * kLanes) {
    const size_t row = static_cast<size_t>(panel) * kPanelRows + column;
    Floats sums[kVectors][kProbes];
    KG_UNROLL for (auto& of_vector : sums) {
      KG_UNROLL for (Floats& sum : of_vector) sum = Splat(0);
    }
    for (size_t k = 0; k < length; ++k) {
      KG_UNROLL for (int v = 0; v < kVectors; ++v) {
        const uint32_t* codes = &table.codes[panel][k / 4 * kPanelRows + column + v * kLanes];
        const Floats scale = hn::Load(kFloats, &table.scale[row + v * kLanes]);
        Floats c[Term::kCandidatePlanes];
        KG_UNROLL for (int p = 0; p < Term::kCandidatePlanes; ++p) {
          const Ints code = CodeAt(LoadQuads(codes + p * plane_words), static_cast<int>(k % 4));
          c[p] = hn::MulAdd(hn::ConvertTo(kFloats, code), scale, scale * Splat(-128));
        }
        KG_UNROLL for (int i = 0; i < kProbes; ++i) {
          Floats q[Term::kQueryPlanes];
          KG_UNROLL for (int p = 0; p < Term::kQueryPlanes; ++p) q[p] =
              Splat(probes[i].query.values[p * length + k]);
          sums[v][i] = Term::Add(sums[v][i], q, c);
        }
      }
    }
    KG_UNROLL for (int v = 0; v < kVectors; ++v) {
      KG_UNROLL for (int i = 0; i < kProbes; ++i)
          ReportTerms(sums[v][i], table, probes[i], row + v * kLanes, bounds[i]);
    }
  }
}

void BoundExactly(const QuantizedTable& table, int panel, const Probe& probe, PanelBounds& bounds) {
  const int first = panel * kPanelRows;
  std::array<const float*, kPanelRows> rows;
  for (int i = 0; i < kPanelRows; ++i)
    rows[i] = table.rows[std::min(first + i, table.rows.rows - 1)].data();
  kgserve::ScoreBlock(table.metric, Reshape(probe.query.values, 1), rows,
                      Reshape(Row(bounds.lower), 1));
  for (int column = 0; column < kPanelRows; column += kLanes) {
    const Floats scores = hn::Load(kFloats, &bounds.lower[column]);
    Report(scores, scores, probe, first + column, bounds);
  }
}

// Calls bound(count, first) over the probes, in groups whose size is one of kCounts.
template <int... kCounts, typename Bound>
HWY_INLINE void InGroups(int probes, const Bound& bound) {
  int first = 0;
  const auto take = [&](auto count) KG_SIMD {
    for (; first + count <= probes; first += count) bound(count, first);
  };
  (take(std::integral_constant<int, kCounts>()), ...);
}

template <typename Term>
HWY_INLINE void BoundByTerms(const QuantizedTable& table, int panel, std::span<const Probe> probes,
                             PanelBounds* bounds) {
  InGroups<kMaxProbes, 1>(static_cast<int>(probes.size()), [&](auto count, int first) KG_SIMD {
    BoundByTerms<Term, count>(table, panel, &probes[first], &bounds[first]);
  });
}

void BoundPanel(const QuantizedTable& table, int panel, std::span<const Probe> probes,
                PanelBounds* bounds) {
  for (size_t i = 0; i < probes.size(); ++i) bounds[i].below_floor = bounds[i].above_ceiling = 0;
  switch (table.metric) {
    case Metric::kDot:
    case Metric::kSquaredL2:
    case Metric::kL2:
      return InGroups<kMaxProbes, 4, 2, 1>(
          static_cast<int>(probes.size()), [&](auto count, int first) KG_SIMD {
            BoundByDots<count>(table, panel, &probes[first], &bounds[first]);
          });
    case Metric::kL1:
      return BoundByTerms<L1Term>(table, panel, probes, bounds);
    case Metric::kModuli:
      return BoundByTerms<RoughModulusTerm>(table, panel, probes, bounds);
    case Metric::kTorusL1:
      return BoundByTerms<TorusL1Term>(table, panel, probes, bounds);
    case Metric::kTorusL2:
      return BoundByTerms<TorusL2Term>(table, panel, probes, bounds);
    case Metric::kTorusChord:
      return BoundByTerms<TorusChordTerm>(table, panel, probes, bounds);
    case Metric::kSine:
      return BoundByTerms<SineTerm>(table, panel, probes, bounds);
    case Metric::kGaussianKl:
    case Metric::kGaussianLikelihood:
      for (size_t i = 0; i < probes.size(); ++i) BoundExactly(table, panel, probes[i], bounds[i]);
  }
}

}  // namespace
}  // namespace kgserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kgserve {

HWY_EXPORT(BoundPanel);
void BoundPanel(const QuantizedTable& table, int panel, std::span<const Probe> probes,
                PanelBounds* bounds) {
  HWY_DYNAMIC_DISPATCH(BoundPanel)(table, panel, probes, bounds);
}

}  // namespace kgserve
#endif  // HWY_ONCE
