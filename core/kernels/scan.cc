#include "core/kernels/scan.h"

#include <algorithm>

#include "core/kernels/score.h"

#define HWY_WANT_AVX3_DL  // AVX-512 with the 8-bit dot product.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/scan.cc"
#include "hwy/foreach_target.h"

#include "core/kernels/quad_dots-inl.h"
#include "core/kernels/terms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kgserve::HWY_NAMESPACE {
namespace {

// Covers what underflow can take from a score, which no relative slack does.
constexpr float kUnderflowSlack = 1e-30F;

// 256 plus the code at `position` in each lane's quad. Moving the code to the top of a float's
// mantissa is cheaper than a conversion, which competes with the additions of a distance.
HWY_INLINE Floats CodePlus256(Ints quads, int position) {
  const int shift = 15 - 8 * position;
  const Ints moved =
      shift > 0 ? hn::ShiftLeftSame(quads, shift) : hn::ShiftRightSame(quads, -shift);
  return hn::BitCast(kFloats,
                     hn::OrAnd(hn::BitCast(kInts, Splat(256)), moved, hn::Set(kInts, 0xff << 15)));
}

HWY_INLINE uint64_t MaskBits(hn::Mask<hn::ScalableTag<float>> mask) {
  uint64_t bits = 0;
  hn::StoreMaskBits(kFloats, mask, reinterpret_cast<uint8_t*>(&bits));
  return bits;
}

// Fills in one probe's bounds, a vector of rows at a time. It copies what it needs of the probe,
// because after each store the compiler would otherwise have to load it all again.
class Reporter {
 public:
  HWY_INLINE Reporter(const Probe& probe, int panel, PanelBounds& bounds)
      : bias_(probe.bias != nullptr ? probe.bias + ptrdiff_t{panel} * kPanelRows : nullptr),
        gain_(probe.gain != nullptr ? probe.gain + ptrdiff_t{panel} * kPanelRows : nullptr),
        offset_(probe.offset),
        floor_(probe.floor),
        ceiling_(probe.ceiling),
        bounds_(bounds) {}

  HWY_INLINE void Report(size_t column, Floats lower, Floats upper) {
    // Rounding is monotonic, so additions in the score's own order need no further slack.
    if (bias_ != nullptr) {
      const Floats bias = hn::LoadU(kFloats, bias_ + column);
      lower = (lower + bias) + Splat(offset_);
      upper = (upper + bias) + Splat(offset_);
    } else if (HWY_UNLIKELY(gain_ != nullptr)) {
      lower = lower * hn::LoadU(kFloats, gain_ + column);
      upper = upper * hn::LoadU(kFloats, gain_ + column);
    }
    hn::Store(lower, kFloats, &bounds_.lower[column]);
    hn::Store(upper, kFloats, &bounds_.upper[column]);
    below_floor_ |= MaskBits(upper < Splat(floor_)) << column;
    above_ceiling_ |= MaskBits(lower > Splat(ceiling_)) << column;
  }

  HWY_INLINE void Finish() {
    bounds_.below_floor |= below_floor_;
    bounds_.above_ceiling |= above_ceiling_;
  }

 private:
  const float* bias_;
  const float* gain_;
  float offset_;
  float floor_;
  float ceiling_;
  PanelBounds& bounds_;
  uint64_t below_floor_ = 0;
  uint64_t above_ceiling_ = 0;
};

// `dots` are those of the probe's codes with kVectors vectors of rows, from `column` on.
template <int kVectors>
HWY_INLINE void ReportDots(const Ints* dots, const QuantizedTable& table, int panel, size_t column,
                           const Probe& probe, PanelBounds& bounds) {
  const Rounding query = probe.query.rounding;
  const Metric metric = table.metric;
  const size_t first = static_cast<size_t>(panel) * kPanelRows + column;
  const float* scales = &table.scale[first];
  const float* errors = &table.error[first];
  const float* norms = &table.norm[first];
  Reporter reporter(probe, panel, bounds);
  KG_UNROLL for (size_t v = 0; v < kVectors; ++v) {
    const WholeVector at = {v * kLanes};
    Floats estimate = hn::ConvertTo(kFloats, dots[v]) * at.Load(scales) * Splat(query.scale);
    Floats radius = hn::MulAdd(Splat(query.error), at.Load(norms), Splat(kUnderflowSlack));
    radius = hn::MulAdd(Splat(query.norm), at.Load(errors), radius);
    if (HWY_LIKELY(metric == Metric::kDot)) {
      reporter.Report(column + at.offset, estimate - radius, estimate + radius);
      continue;
    }
    const Floats squares = at.Load(&table.squared_norm[first]) + Splat(query.squared_norm);
    estimate = (estimate + estimate) - squares;
    radius = hn::MulAdd(Splat(4 * RoundingSlack(table.plane_length)), squares, radius + radius);
    const auto as_score = [&](Floats sum) KG_SIMD {
      return metric == Metric::kL2 ? hn::Neg(hn::Sqrt(hn::Max(hn::Neg(sum), Splat(0)))) : sum;
    };
    reporter.Report(column + at.offset, as_score(estimate - radius), as_score(estimate + radius));
  }
  reporter.Finish();
}

template <int kProbes>
HWY_NOINLINE void BoundByDots(const QuantizedTable& table, int panel, const Probe* probes,
                              PanelBounds* bounds) {
  constexpr int kVectors = TileVectors(kProbes);
  for (size_t column = 0; column < kPanelRows; column += kVectors * kLanes) {
    Ints dots[kProbes][kVectors];
    const auto query = [&](int i) -> const QuantizedQuery& { return probes[i].query; };
    TileDots<8>(&table.codes[panel][column], table.quads_per_plane, query, dots);
    KG_UNROLL for (int i = 0; i < kProbes; ++i) {
      ReportDots<kVectors>(dots[i], table, panel, column, probes[i], bounds[i]);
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

HWY_NOINLINE void ReportTerms(std::span<const float> sums, const QuantizedTable& table, int panel,
                              const Probe& probe, PanelBounds& bounds) {
  // The slack covers the rounding of each q - c, the floor of 1e-18 under a modulus, and the 2^-11
  // by which a rough one may be off.
  const auto length = static_cast<float>(table.plane_length);
  const Floats steepness = Splat(probe.query.steepness);
  const Floats drift =
      hn::MulAdd(steepness, Splat(0x1p-22F * probe.query.rounding.norm * std::sqrt(length)),
                 Splat(2e-18F * length));
  const Floats slack = Splat(0x1p-11F + 2 * RoundingSlack(table.plane_length));
  const float* errors = &table.error[static_cast<size_t>(panel) * kPanelRows];
  Reporter reporter(probe, panel, bounds);
  for (WholeVector at = {0}; at.offset < kPanelRows; at.offset += kLanes) {
    const Floats sum = at.Load(sums.data());
    const Floats error = hn::MulAdd(at.Load(errors), steepness, drift);
    const Floats radius = hn::MulAdd(slack, hn::Abs(sum) + error, error);
    reporter.Report(at.offset, sum - radius, sum + radius);
  }
  reporter.Finish();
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
    const auto add_position = [&](size_t quad, int position) KG_SIMD {
      KG_UNROLL for (int v = 0; v < kVectors; ++v) {
        const uint32_t* codes = &table.codes[panel][quad * kPanelRows + column + v * kLanes];
        const Floats scale = hn::Load(kFloats, &table.scale[row + v * kLanes]);
        Floats c[Term::kCandidatePlanes];
        KG_UNROLL for (int p = 0; p < Term::kCandidatePlanes; ++p) {
          const Floats code = CodePlus256(LoadQuads(codes + p * plane_words), position);
          c[p] = hn::MulAdd(code, scale, scale * Splat(-256 - 128));
        }
        KG_UNROLL for (int i = 0; i < kProbes; ++i) {
          Floats q[Term::kQueryPlanes];
          KG_UNROLL for (int p = 0; p < Term::kQueryPlanes; ++p) {
            q[p] = Splat(probes[i].query.values[p * length + 4 * quad + position]);
          }
          sums[v][i] = Term::Add(sums[v][i], q, c);
        }
      }
    };
    // Decoding is most of a lone query's work, and is cheaper when the positions are constants.
    size_t k = 0;
    for (; kProbes == 1 && k + 4 <= length; k += 4) {
      KG_UNROLL for (int position = 0; position < 4; ++position) add_position(k / 4, position);
    }
    for (; k < length; ++k) add_position(k / 4, static_cast<int>(k % 4));
    KG_UNROLL for (int v = 0; v < kVectors; ++v) {
      KG_UNROLL for (int i = 0; i < kProbes; ++i) {
        hn::Store(sums[v][i], kFloats, &bounds[i].lower[column + v * kLanes]);
      }
    }
  }
  for (int i = 0; i < kProbes; ++i)
    ReportTerms(bounds[i].lower, table, panel, probes[i], bounds[i]);
}

void BoundExactly(const QuantizedTable& table, int panel, const Probe& probe, PanelBounds& bounds) {
  const int first = panel * kPanelRows;
  std::array<const float*, kPanelRows> rows;
  for (int i = 0; i < kPanelRows; ++i)
    rows[i] = table.rows[std::min(first + i, table.rows.rows - 1)].data();
  kgserve::ScoreBlock(table.metric, Reshape(probe.query.values, 1), rows,
                      Reshape(Row(bounds.lower), 1));
  Reporter reporter(probe, panel, bounds);
  for (size_t column = 0; column < kPanelRows; column += kLanes) {
    const Floats scores = hn::Load(kFloats, &bounds.lower[column]);
    reporter.Report(column, scores, scores);
  }
  reporter.Finish();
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
