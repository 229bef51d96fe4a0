// Penalties and optimiser steps, one row of weights at a time.

#ifndef KGSERVE_CORE_KERNELS_UPDATE_H_
#define KGSERVE_CORE_KERNELS_UPDATE_H_

#include "core/base/matrix.h"

namespace kgserve {

// Returns `weight` Σ |x|^power, for a power of 1, 2 or 3, and adds its gradient to `gradient`.
// If `complex`, x is real parts, then imaginary parts, and |x| is the modulus.
float AddPowerPenalty(int power, bool complex, float weight, ConstRow x, Row gradient);

// `squares` holds the sum of the squared gradients so far.
void AdagradStep(float rate, ConstRow gradient, Row squares, Row weights);

inline constexpr float kAdamMeanDecay = 0.9F;
inline constexpr float kAdamSquareDecay = 0.999F;

// `means` and `squares` hold moving averages; the caller folds their bias correction into `rate`.
void AdamStep(float rate, ConstRow gradient, Row means, Row squares, Row weights);

}  // namespace kgserve

#endif  // KGSERVE_CORE_KERNELS_UPDATE_H_
