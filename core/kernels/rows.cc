#include "core/kernels/rows.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/random.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/rows.cc"
#include "hwy/foreach_target.h"

#include "core/kernels/simd-inl.h"
#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kgserve::HWY_NAMESPACE {
namespace {

// Smaller results would become denormal once scaled, and many CPUs multiply those very slowly.
// A NaN stays a NaN, so that a diverging run is noticed.
HWY_INLINE Floats FlushedExp(Floats x) {
  const Floats result = hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(kFloats, x));
  return hn::IfThenZeroElse(x < Splat(-60), result);
}

float Dot(ConstRow a, ConstRow b) {
  Floats sum = Splat(0);
  ForEachVector(a.size(), [&](auto at) KG_SIMD {
    sum = hn::MulAdd(at.Load(a.data()), at.Load(b.data()), sum);
  });
  return Total(sum);
}

float Max(ConstRow x) {
  Floats most = Splat(-INFINITY);
  ForEachVector(x.size(),
                [&](auto at) KG_SIMD { most = hn::Max(most, at.Select(at.Load(x.data()), most)); });
  return hn::GetLane(hn::MaxOfLanes(kFloats, most));
}

void AddScaled(float a, ConstRow x, Row y) {
  ForEachVector(x.size(), [=](auto at) KG_SIMD {
    at.Store(hn::MulAdd(Splat(a), at.Load(x.data()), at.Load(y.data())), y.data());
  });
}

void Affine(float a, float b, Row x) {
  ForEachVector(x.size(), [=](auto at) KG_SIMD {
    at.Store(hn::MulAdd(Splat(a), at.Load(x.data()), Splat(b)), x.data());
  });
}

float Exponentiate(float a, float b, Row x) {
  Floats sum = Splat(0);
  ForEachVector(x.size(), [&](auto at) KG_SIMD {
    const Floats power = FlushedExp(hn::MulAdd(Splat(a), at.Load(x.data()), Splat(b)));
    at.Store(power, x.data());
    sum = at.Select(sum + power, sum);
  });
  return Total(sum);
}

float Softplus(float b, ConstRow w, Row x) {
  Floats sum = Splat(0);
  ForEachVector(x.size(), [&](auto at) KG_SIMD {
    const Floats z = at.Load(x.data()) + Splat(b);
    const Floats weight = at.Load(w.data());
    const Floats small = FlushedExp(hn::Neg(hn::Abs(z)));
    const Floats base = Splat(1) + small;
    sum = hn::MulAdd(weight, hn::Max(z, Splat(0)) + hn::Log(kFloats, base), sum);
    at.Store(weight * hn::IfThenElse(z < Splat(0), small, Splat(1)) / base, x.data());
  });
  return Total(sum);
}

float SquaredError(float b, ConstRow w, Row x) {
  Floats sum = Splat(0);
  ForEachVector(x.size(), [&](auto at) KG_SIMD {
    const Floats error = at.Load(x.data()) + Splat(b);
    const Floats weighted = at.Load(w.data()) * error;
    sum = hn::MulAdd(weighted, error, sum);
    at.Store(weighted + weighted, x.data());
  });
  return Total(sum);
}

HingeSums Hinge(float b, ConstRow w, ConstRow x, Row slopes) {
  Floats loss = Splat(0);
  Floats active = Splat(0);
  ForEachVector(x.size(), [&](auto at) KG_SIMD {
    const Floats excess = at.Load(x.data()) + Splat(b);
    const Floats slope = hn::IfThenElseZero(excess > Splat(0), at.Load(w.data()));
    loss = hn::MulAdd(slope, excess, loss);
    active = active + slope;
    at.Store(at.Load(slopes.data()) + slope, slopes.data());
  });
  return {Total(loss), Total(active)};
}

void Dropout(float rate, uint64_t seed, Row x) {
  const auto threshold = hn::Set(kInts, static_cast<int32_t>(rate * 0x1p24F));
  const Floats scale = Splat(1 / (1 - rate));
  ForEachVector(x.size(), [&](auto at) KG_SIMD {
    // Two rounds of multiply and shift turn an element's position into random bits.
    auto bits = hn::Iota(kWords, 0) + hn::Set(kWords, static_cast<uint32_t>(seed + at.offset));
    bits = hn::Mul(bits, hn::Set(kWords, 0x9e3779b1));
    bits = hn::Xor(bits, hn::Xor(hn::ShiftRight<15>(bits), hn::Set(kWords, seed >> 32)));
    bits = hn::Mul(bits, hn::Set(kWords, 0x85ebca6b));
    bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<13>(bits)), hn::Set(kWords, 0xc2b2ae35));
    const auto dropped = hn::BitCast(kInts, hn::ShiftRight<8>(bits)) < threshold;
    at.Store(hn::IfThenZeroElse(hn::RebindMask(kFloats, dropped), at.Load(x.data()) * scale),
             x.data());
  });
}

void ToBFloat16(ConstRow from, std::span<BFloat16> to) {
  // Highway's own conversion truncates, which would shrink every product. This loop vectorises.
  const float* HWY_RESTRICT source = from.data();
  BFloat16* HWY_RESTRICT destination = to.data();
  for (size_t i = 0; i < from.size(); ++i) {
    destination[i] = static_cast<BFloat16>((std::bit_cast<uint32_t>(source[i]) + 0x8000) >> 16);
  }
}

}  // namespace
}  // namespace kgserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kgserve {

HWY_EXPORT(Dot);
float Dot(ConstRow a, ConstRow b) { return HWY_DYNAMIC_DISPATCH(Dot)(a, b); }

HWY_EXPORT(Max);
float Max(ConstRow x) { return HWY_DYNAMIC_DISPATCH(Max)(x); }

HWY_EXPORT(AddScaled);
void AddScaled(float a, ConstRow x, Row y) { HWY_DYNAMIC_DISPATCH(AddScaled)(a, x, y); }

HWY_EXPORT(Affine);
void Affine(float a, float b, Row x) { HWY_DYNAMIC_DISPATCH(Affine)(a, b, x); }

void ToUnitLength(Norm norm, Row x) {
  const float length = std::sqrt(Dot(x, x));
  if (length > (norm == Norm::kAtMost ? 1 : 0)) Affine(1 / length, 0, x);
}

HWY_EXPORT(Exponentiate);
float Exponentiate(float a, float b, Row x) { return HWY_DYNAMIC_DISPATCH(Exponentiate)(a, b, x); }

HWY_EXPORT(Softplus);
float Softplus(float b, ConstRow w, Row x) { return HWY_DYNAMIC_DISPATCH(Softplus)(b, w, x); }

HWY_EXPORT(SquaredError);
float SquaredError(float b, ConstRow w, Row x) {
  return HWY_DYNAMIC_DISPATCH(SquaredError)(b, w, x);
}

HWY_EXPORT(Hinge);
HingeSums Hinge(float b, ConstRow w, ConstRow x, Row slopes) {
  return HWY_DYNAMIC_DISPATCH(Hinge)(b, w, x, slopes);
}

HWY_EXPORT(Dropout);
void Dropout(float rate, uint64_t seed, int index, Row x) {
  if (rate > 0) HWY_DYNAMIC_DISPATCH(Dropout)(rate, Rng(seed).Fork(index).Next(), x);
}

HWY_EXPORT(ToBFloat16);
void Convert(ConstRow from, std::span<BFloat16> to) { HWY_DYNAMIC_DISPATCH(ToBFloat16)(from, to); }

void Convert(ConstRow from, Row to) { std::ranges::copy(from, to.begin()); }

}  // namespace kgserve
#endif  // HWY_ONCE
