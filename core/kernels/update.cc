#include "core/kernels/update.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/update.cc"
#include "hwy/foreach_target.h"

#include "core/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kgserve::HWY_NAMESPACE {
namespace {

// Added under the root, so it acts as an epsilon of 1e-10 and a zero gradient moves nothing.
constexpr float kTiny = 1e-20F;

float AddPowerPenalty(int power, bool complex, float weight, ConstRow x, Row gradient) {
  const size_t length = complex ? x.size() / 2 : x.size();
  const Floats rate = Splat(weight * static_cast<float>(power));
  Floats sum = Splat(0);
  ForEachVector(length, [&](auto at) KG_SIMD {
    const Floats re = at.Load(x.data());
    const Floats im = complex ? at.Load(&x[length]) : Splat(0);
    const Floats squared = hn::MulAdd(re, re, im * im);
    Floats factor = Splat(1);  // |x|^(power - 2)
    if (power != 2) factor = FastInverseSqrt(squared + Splat(kTiny));
    if (power == 3) factor = factor * squared;
    sum = hn::MulAdd(squared, factor, sum);
    at.Store(hn::MulAdd(rate * factor, re, at.Load(gradient.data())), gradient.data());
    if (complex) {
      at.Store(hn::MulAdd(rate * factor, im, at.Load(&gradient[length])), &gradient[length]);
    }
  });
  return weight * Total(sum);
}

template <typename Position>
HWY_INLINE void Descend(Position at, float rate, Floats direction, Floats square, float* weights) {
  const Floats step = direction * FastInverseSqrt(square + Splat(kTiny));
  at.Store(hn::NegMulAdd(Splat(rate), step, at.Load(weights)), weights);
}

void AdagradStep(float rate, ConstRow gradient, Row squares, Row weights) {
  ForEachVector(weights.size(), [=](auto at) KG_SIMD {
    const Floats g = at.Load(gradient.data());
    const Floats square = hn::MulAdd(g, g, at.Load(squares.data()));
    at.Store(square, squares.data());
    Descend(at, rate, g, square, weights.data());
  });
}

// Flushes to zero before it turns denormal, as it would wherever the gradient stays zero.
HWY_INLINE Floats MovingAverage(float decay, Floats average, Floats value) {
  const Floats next = hn::MulAdd(Splat(1 - decay), value - average, average);
  return hn::IfThenZeroElse(hn::Abs(next) < Splat(1e-30F), next);
}

void AdamStep(float rate, ConstRow gradient, Row means, Row squares, Row weights) {
  ForEachVector(weights.size(), [=](auto at) KG_SIMD {
    const Floats g = at.Load(gradient.data());
    const Floats mean = MovingAverage(kAdamMeanDecay, at.Load(means.data()), g);
    const Floats square = MovingAverage(kAdamSquareDecay, at.Load(squares.data()), g * g);
    at.Store(mean, means.data());
    at.Store(square, squares.data());
    Descend(at, rate, mean, square, weights.data());
  });
}

}  // namespace
}  // namespace kgserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kgserve {

HWY_EXPORT(AddPowerPenalty);
float AddPowerPenalty(int power, bool complex, float weight, ConstRow x, Row gradient) {
  return HWY_DYNAMIC_DISPATCH(AddPowerPenalty)(power, complex, weight, x, gradient);
}

HWY_EXPORT(AdagradStep);
void AdagradStep(float rate, ConstRow gradient, Row squares, Row weights) {
  HWY_DYNAMIC_DISPATCH(AdagradStep)(rate, gradient, squares, weights);
}

HWY_EXPORT(AdamStep);
void AdamStep(float rate, ConstRow gradient, Row means, Row squares, Row weights) {
  HWY_DYNAMIC_DISPATCH(AdamStep)(rate, gradient, means, squares, weights);
}

}  // namespace kgserve
#endif  // HWY_ONCE
