// Each metric's formula and derivative, written once for scoring, training and scanning.
//
//   Add(sum, q, c)          adds the term of one position to `sum`; q and c have a vector per plane
//   Slope(w, q, c, dq, dc)  adds w times the term's derivatives to dq and dc

#if defined(KGSERVE_CORE_KERNELS_TERMS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KGSERVE_CORE_KERNELS_TERMS_INL_H_
#undef KGSERVE_CORE_KERNELS_TERMS_INL_H_
#else
#define KGSERVE_CORE_KERNELS_TERMS_INL_H_
#endif

#include <numbers>

#include "core/kernels/metric.h"
#include "core/kernels/simd-inl.h"
#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kgserve::HWY_NAMESPACE {

// `kHeavy` terms need most of the registers for themselves, so tiles of them are kept small.
template <int kQuery, int kCandidate, bool kIsHeavy = false>
struct Planes {
  static constexpr int kQueryPlanes = kQuery;
  static constexpr int kCandidatePlanes = kCandidate;
  static constexpr bool kHeavy = kIsHeavy;
  static constexpr bool kRooted = false;  // Whether the score is -√-sum rather than the sum.
};

// For a term that falls by `rate` * `factor` for each unit that q - c grows.
HWY_INLINE void PullTogether(Floats rate, Floats factor, Floats& dq, Floats& dc) {
  dq = hn::NegMulAdd(rate, factor, dq);
  dc = hn::MulAdd(rate, factor, dc);
}

struct DotTerm : Planes<1, 1> {
  static HWY_INLINE Floats Add(Floats sum, const Floats* q, const Floats* c) {
    return hn::MulAdd(q[0], c[0], sum);
  }
  static HWY_INLINE void Slope(Floats w, const Floats* q, const Floats* c, Floats* dq, Floats* dc) {
    dq[0] = hn::MulAdd(w, c[0], dq[0]);
    dc[0] = hn::MulAdd(w, q[0], dc[0]);
  }
};

struct SquaredL2Term : Planes<1, 1> {
  static HWY_INLINE Floats Add(Floats sum, const Floats* q, const Floats* c) {
    const Floats gap = q[0] - c[0];
    return hn::NegMulAdd(gap, gap, sum);
  }
  static HWY_INLINE void Slope(Floats w, const Floats* q, const Floats* c, Floats* dq, Floats* dc) {
    PullTogether(w + w, q[0] - c[0], dq[0], dc[0]);
  }
};

struct L2Term : SquaredL2Term {
  static constexpr bool kRooted = true;
};

// `w` with the sign of `x` multiplied in, and zero where x is.
HWY_INLINE Floats TimesSign(Floats w, Floats x) {
  return hn::IfThenZeroElse(x == Splat(0), hn::Xor(w, hn::And(x, hn::SignBit(kFloats))));
}

struct L1Term : Planes<1, 1> {
  static HWY_INLINE Floats Add(Floats sum, const Floats* q, const Floats* c) {
    return sum - hn::Abs(q[0] - c[0]);
  }
  static HWY_INLINE void Slope(Floats w, const Floats* q, const Floats* c, Floats* dq, Floats* dc) {
    PullTogether(TimesSign(w, q[0] - c[0]), Splat(1), dq[0], dc[0]);
  }
};

struct ModulusTerm : Planes<2, 2> {
  // The constant keeps the inverse root finite, and gives a zero modulus a zero gradient.
  static HWY_INLINE Floats Squared(const Floats* q, const Floats* c) {
    const Floats re = q[0] - c[0];
    const Floats im = q[1] - c[1];
    return hn::MulAdd(re, re, hn::MulAdd(im, im, Splat(1e-36F)));
  }
  // One Newton step takes the fast root to f32 accuracy, in half the time of the exact instruction.
  static HWY_INLINE Floats Add(Floats sum, const Floats* q, const Floats* c) {
    const Floats squared = Squared(q, c);
    const Floats inverse = FastInverseSqrt(squared);
    const Floats root = squared * inverse;
    return hn::NegMulAdd(root, hn::MulAdd(root * inverse, Splat(-0.5F), Splat(1.5F)), sum);
  }
  static HWY_INLINE void Slope(Floats w, const Floats* q, const Floats* c, Floats* dq, Floats* dc) {
    const Floats rate = w * FastInverseSqrt(Squared(q, c));
    PullTogether(rate, q[0] - c[0], dq[0], dc[0]);
    PullTogether(rate, q[1] - c[1], dq[1], dc[1]);
  }
};

// The way from c to q around a circle of length 1: in [-½, ½].
HWY_INLINE Floats Arc(const Floats* q, const Floats* c) {
  const Floats gap = q[0] - c[0];
  return gap - hn::Round(gap);
}

// sin(πx) for x in [-½, ½], to within 1e-7: its Taylor series as far as x¹¹.
HWY_INLINE Floats SinPi(Floats x) {
  const Floats square = x * x;
  Floats sum = Splat(-0.0073704309F);
  KG_UNROLL for (const float coefficient :
                 {0.0821458866F, -0.5992645293F, 2.5501640399F, -5.16771278F, 3.1415926536F}) {
    sum = hn::MulAdd(sum, square, Splat(coefficient));
  }
  return sum * x;
}
HWY_INLINE Floats CosPi(Floats x) { return SinPi(Splat(0.5F) - hn::Abs(x)); }

struct TorusL1Term : Planes<1, 1> {
  static HWY_INLINE Floats Add(Floats sum, const Floats* q, const Floats* c) {
    return hn::NegMulAdd(Splat(2), hn::Abs(Arc(q, c)), sum);
  }
  static HWY_INLINE void Slope(Floats w, const Floats* q, const Floats* c, Floats* dq, Floats* dc) {
    PullTogether(TimesSign(w, Arc(q, c)), Splat(2), dq[0], dc[0]);
  }
};

struct TorusL2Term : Planes<1, 1> {
  static HWY_INLINE Floats Add(Floats sum, const Floats* q, const Floats* c) {
    const Floats arc = Arc(q, c);
    return hn::NegMulAdd(Splat(4) * arc, arc, sum);
  }
  static HWY_INLINE void Slope(Floats w, const Floats* q, const Floats* c, Floats* dq, Floats* dc) {
    PullTogether(w * Splat(8), Arc(q, c), dq[0], dc[0]);
  }
};

struct TorusChordTerm : Planes<1, 1, true> {
  static HWY_INLINE Floats Add(Floats sum, const Floats* q, const Floats* c) {
    const Floats sine = SinPi(Arc(q, c));
    return hn::NegMulAdd(sine, sine, sum);
  }
  static HWY_INLINE void Slope(Floats w, const Floats* q, const Floats* c, Floats* dq, Floats* dc) {
    const Floats arc = Arc(q, c);
    PullTogether(w * Splat(2 * std::numbers::pi_v<float>), SinPi(arc) * CosPi(arc), dq[0], dc[0]);
  }
};

struct SineTerm : Planes<2, 1, true> {
  static HWY_INLINE Floats Add(Floats sum, const Floats* q, const Floats* c) {
    return hn::NegMulAdd(hn::Abs(q[1]), SinPi(hn::Abs(Arc(q, c))), sum);
  }
  static HWY_INLINE void Slope(Floats w, const Floats* q, const Floats* c, Floats* dq, Floats* dc) {
    const Floats arc = Arc(q, c);
    const Floats rate = w * hn::Abs(q[1]) * Splat(std::numbers::pi_v<float>);
    PullTogether(TimesSign(rate, arc), CosPi(arc), dq[0], dc[0]);
    dq[1] = hn::NegMulAdd(TimesSign(w, q[1]), SinPi(hn::Abs(arc)), dq[1]);
  }
};

// Training keeps variances well above this. It keeps the score of any other row a number.
HWY_INLINE Floats Variance(Floats v) { return hn::Max(v, Splat(1e-9F)); }

struct GaussianKlTerm : Planes<3, 2, true> {
  static HWY_INLINE Floats Add(Floats sum, const Floats* q, const Floats* c) {
    const Floats gap = q[0] - c[0];
    const Floats precision = Splat(1) / Variance(q[2]);
    const Floats ratio = Variance(q[1] + c[1]) * precision;
    const Floats twice =
        hn::MulAdd(gap * gap, precision, ratio - Splat(1)) - hn::Log(kFloats, ratio);
    return hn::NegMulAdd(Splat(0.5F), twice, sum);
  }
  static HWY_INLINE void Slope(Floats w, const Floats* q, const Floats* c, Floats* dq, Floats* dc) {
    const Floats gap = q[0] - c[0];
    const Floats precision = Splat(1) / Variance(q[2]);
    const Floats spread = Variance(q[1] + c[1]);
    const Floats half = w * Splat(0.5F);
    PullTogether(w * precision, gap, dq[0], dc[0]);
    const Floats d_spread = half * (Splat(1) / spread - precision);
    dq[1] = dq[1] + d_spread;
    dc[1] = dc[1] + d_spread;
    dq[2] =
        hn::MulAdd(half * precision, hn::MulAdd(gap, gap, spread) * precision - Splat(1), dq[2]);
  }
};

struct GaussianLikelihoodTerm : Planes<3, 2, true> {
  static HWY_INLINE Floats Add(Floats sum, const Floats* q, const Floats* c) {
    const Floats gap = q[0] - c[0];
    const Floats variance = Variance(q[1] + q[2] + c[1]);
    const Floats twice =
        gap * gap / variance + hn::Log(kFloats, variance * Splat(2 * std::numbers::pi_v<float>));
    return hn::NegMulAdd(Splat(0.5F), twice, sum);
  }
  static HWY_INLINE void Slope(Floats w, const Floats* q, const Floats* c, Floats* dq, Floats* dc) {
    const Floats gap = q[0] - c[0];
    const Floats precision = Splat(1) / Variance(q[1] + q[2] + c[1]);
    PullTogether(w * precision, gap, dq[0], dc[0]);
    const Floats d_variance = w * Splat(0.5F) * precision * (gap * gap * precision - Splat(1));
    dq[1] = dq[1] + d_variance;
    dq[2] = dq[2] + d_variance;
    dc[1] = dc[1] + d_variance;
  }
};

// Calls visit(Term{}) with the term of `metric`.
template <typename Visit>
HWY_INLINE void WithTerm(Metric metric, const Visit& visit) {
  switch (metric) {
    case Metric::kDot:
      return visit(DotTerm{});
    case Metric::kSquaredL2:
      return visit(SquaredL2Term{});
    case Metric::kL2:
      return visit(L2Term{});
    case Metric::kL1:
      return visit(L1Term{});
    case Metric::kModuli:
      return visit(ModulusTerm{});
    case Metric::kTorusL1:
      return visit(TorusL1Term{});
    case Metric::kTorusL2:
      return visit(TorusL2Term{});
    case Metric::kTorusChord:
      return visit(TorusChordTerm{});
    case Metric::kSine:
      return visit(SineTerm{});
    case Metric::kGaussianKl:
      return visit(GaussianKlTerm{});
    case Metric::kGaussianLikelihood:
      return visit(GaussianLikelihoodTerm{});
  }
}

}  // namespace kgserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // KGSERVE_CORE_KERNELS_TERMS_INL_H_
