// Element-wise work on rows of any length: the pieces that losses and layers are made of.

#ifndef KGSERVE_CORE_KERNELS_ROWS_H_
#define KGSERVE_CORE_KERNELS_ROWS_H_

#include <cstdint>
#include <span>

#include "core/base/matrix.h"
#include "core/kernels/product.h"

namespace kgserve {

float Dot(ConstRow a, ConstRow b);

// -∞ for an empty row.
float Max(ConstRow x);

// y += a x
void AddScaled(float a, ConstRow x, Row y);

// x = a x + b
void Affine(float a, float b, Row x);

// x = exp(a x + b), flushed to zero below e^-60. Returns the sum.
float Exponentiate(float a, float b, Row x);

// Returns Σ w softplus(x + b), and replaces x with the derivative, w sigmoid(x + b).
float Softplus(float b, ConstRow w, Row x);

// Zeroes each element with probability `rate`, and scales the others to keep the mean. The same
// seed drops the same elements, so a second call is the backward pass.
void Dropout(float rate, uint64_t seed, Row x);

// Copies `from`, rounding to the nearest value of the destination's type.
void Convert(ConstRow from, std::span<BFloat16> to);
void Convert(ConstRow from, Row to);

}  // namespace kgserve

#endif  // KGSERVE_CORE_KERNELS_ROWS_H_
