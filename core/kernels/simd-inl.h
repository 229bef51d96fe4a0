// What every kernel shares: the vector type, and a loop over arrays of any length.
// Included once for each SIMD target, hence the toggling guard.

#if defined(KGSERVE_CORE_KERNELS_SIMD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KGSERVE_CORE_KERNELS_SIMD_INL_H_
#undef KGSERVE_CORE_KERNELS_SIMD_INL_H_
#else
#define KGSERVE_CORE_KERNELS_SIMD_INL_H_
#endif

#include <array>
#include <cstddef>
#include <cstring>

#include "hwy/highway.h"

// For lambdas that touch vectors: compile for the current target, and keep vectors in registers.
#undef KG_SIMD
#define KG_SIMD HWY_ATTR __attribute__((always_inline))
// For loops over a register tile, whose arrays must dissolve into registers.
#define KG_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace kgserve::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<int32_t> kInts;
constexpr hn::ScalableTag<uint32_t> kWords;
constexpr int kLanes = hn::MaxLanes(kFloats);
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<int32_t>>;

HWY_INLINE Floats Splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE float Total(Floats v) { return hn::GetLane(hn::SumOfLanes(kFloats, v)); }

// Good to 11 bits, which is plenty for a gradient. Only x86 promises that of its approximation.
HWY_INLINE Floats FastInverseSqrt(Floats v) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
  return hn::ApproximateReciprocalSqrt(v);
#else
  return Splat(1) / hn::Sqrt(v);
#endif
}

// One vector's worth of an array, starting at `offset`.
struct WholeVector {
  size_t offset;

  HWY_INLINE Floats Load(const float* array) const { return hn::LoadU(kFloats, array + offset); }
  HWY_INLINE void Store(Floats v, float* array) const { hn::StoreU(v, kFloats, array + offset); }
  // `inside` in the lanes that lie within the array, and `outside` in the others.
  static HWY_INLINE Floats Select(Floats inside, Floats /*outside*/) { return inside; }
};

// The last `count` elements of an array. The lanes beyond them load as zero and are not stored.
struct PartialVector {
  size_t offset;
  size_t count;

  HWY_INLINE Floats Load(const float* array) const {
#if HWY_MEM_OPS_MIGHT_FAULT
    std::array<float, kLanes> lanes = {};
    std::memcpy(lanes.data(), array + offset, count * sizeof(float));
    return hn::LoadU(kFloats, lanes.data());
#else
    return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, array + offset);
#endif
  }
  HWY_INLINE void Store(Floats v, float* array) const {
#if HWY_MEM_OPS_MIGHT_FAULT
    std::array<float, kLanes> lanes;
    hn::StoreU(v, kFloats, lanes.data());
    std::memcpy(array + offset, lanes.data(), count * sizeof(float));
#else
    hn::BlendedStore(v, hn::FirstN(kFloats, count), kFloats, array + offset);
#endif
  }
  HWY_INLINE Floats Select(Floats inside, Floats outside) const {
    return hn::IfThenElse(hn::FirstN(kFloats, count), inside, outside);
  }
};

// Calls body(WholeVector) along an array of `size` floats, then body(PartialVector) for any rest.
template <typename Body>
HWY_INLINE void ForEachVector(size_t size, const Body& body) {
  size_t offset = 0;
  for (; offset + kLanes <= size; offset += kLanes) body(WholeVector{offset});
  if (offset < size) body(PartialVector{offset, size - offset});
}

}  // namespace kgserve::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // KGSERVE_CORE_KERNELS_SIMD_INL_H_
