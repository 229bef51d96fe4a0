// Matrix products through oneDNN, on the calling thread.

#ifndef KGSERVE_CORE_KERNELS_PRODUCT_H_
#define KGSERVE_CORE_KERNELS_PRODUCT_H_

#include <cstdint>

#include "core/base/matrix.h"

namespace kgserve {

// The upper half of a float.
enum class BFloat16 : uint16_t {};

// Whether this CPU multiplies bf16 faster than f32.
bool HasFastBFloat16();

// Which operand of a b is transposed.
enum class Transpose { kNeither, kFirst, kSecond };

// out = a b
void Multiply(ConstMatrixView a, ConstMatrixView b, Transpose transpose, MatrixView out);
// out += a b
void MultiplyAdd(ConstMatrixView a, ConstMatrixView b, Transpose transpose, MatrixView out);

// out = a b, summed in f32. Needs HasFastBFloat16().
void Multiply(View<const BFloat16> a, View<const BFloat16> b, Transpose transpose, MatrixView out);

}  // namespace kgserve

#endif  // KGSERVE_CORE_KERNELS_PRODUCT_H_
