// NumPy's .npy files, of two dimensions.

#ifndef KGSERVE_CORE_STORE_NPY_H_
#define KGSERVE_CORE_STORE_NPY_H_

#include <string>

#include "absl/status/statusor.h"
#include "core/base/matrix.h"

namespace kgserve {

// Reads float32 or float64, in either order. A row of complex numbers becomes its real parts, then
// its imaginary parts. An error names the file.
absl::StatusOr<Matrix> ReadNpy(const std::string& path);

absl::Status WriteNpy(const Matrix& matrix, const std::string& path);

}  // namespace kgserve

#endif  // KGSERVE_CORE_STORE_NPY_H_
