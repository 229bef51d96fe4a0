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

#include "core/kernels/metric.h"
#include "core/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kgserve::HWY_NAMESPACE {

template <int kQuery, int kCandidate>
struct Planes {
  static constexpr int kQueryPlanes = kQuery;
  static constexpr int kCandidatePlanes = kCandidate;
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

// Calls visit(Term{}) with the term of `metric`.
template <typename Visit>
HWY_INLINE void WithTerm(Metric metric, const Visit& visit) {
  switch (metric) {
    case Metric::kDot:
      return visit(DotTerm{});
    case Metric::kSquaredL2:
      return visit(SquaredL2Term{});
    case Metric::kModuli:
      return visit(ModulusTerm{});
  }
}

}  // namespace kgserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // KGSERVE_CORE_KERNELS_TERMS_INL_H_
