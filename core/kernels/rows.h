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

enum class Norm { kExactly, kAtMost };
// Scales x to an L2 norm of 1, or only down to it. A zero row stays.
void ToUnitLength(Norm norm, Row x);

// x = exp(a x + b), flushed to zero below e^-60. Returns the sum.
float Exponentiate(float a, float b, Row x);

// Returns Σ w softplus(x + b), and replaces x with the derivative, w sigmoid(x + b).
float Softplus(float b, ConstRow w, Row x);

// Returns Σ w (x + b)², and replaces x with the derivative.
float SquaredError(float b, ConstRow w, Row x);

struct HingeSums {
  float loss;    // Σ w max(0, x + b)
  float active;  // Σ w, where x + b > 0
};
// Adds the derivative of the loss to `slopes`.
HingeSums Hinge(float b, ConstRow w, ConstRow x, Row slopes);

// Zeroes each element with probability `rate`, and scales the others to keep the mean. The same
// seed and index drop the same elements, so a second call is the backward pass.
void Dropout(float rate, uint64_t seed, int index, Row x);

// Copies `from`, rounding to the nearest value of the destination's type.
void Convert(ConstRow from, std::span<BFloat16> to);
void Convert(ConstRow from, Row to);

}  // namespace kgserve

#endif  // KGSERVE_CORE_KERNELS_ROWS_H_
