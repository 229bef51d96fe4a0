// Eigen's array notation over our views, for writing formulas.

#ifndef KGSERVE_CORE_MODELS_ARRAYS_H_
#define KGSERVE_CORE_MODELS_ARRAYS_H_

#include <Eigen/Core>
#include <span>
#include <type_traits>
#include <utility>

#include "core/base/matrix.h"
#include "core/graph/triple.h"

namespace kgserve {

using RowArray = Eigen::Array<float, 1, Eigen::Dynamic>;

template <typename T>
using ArrayOf = Eigen::Map<std::conditional_t<std::is_const_v<T>, const RowArray, RowArray>>;

template <typename T>
ArrayOf<T> Array(std::span<T> row) {
  return {row.data(), std::ssize(row)};
}

// The two halves of a row; for a complex one, its real and imaginary parts.
template <typename T>
auto Halves(std::span<T> row) {
  return std::pair(Array(row.first(row.size() / 2)), Array(row.last(row.size() / 2)));
}

// 1 for a tail query and -1 for a head query, which undoes the relation.
inline float Direction(Side side) { return side == Side::kTail ? 1 : -1; }

// out += a b over complex rows, where b is conjugated if `sign` is -1.
inline void AddComplexProduct(ConstRow a, ConstRow b, float sign, Row out) {
  const auto [a_re, a_im] = Halves(a);
  const auto [b_re, b_im] = Halves(b);
  auto [re, im] = Halves(out);
  re += a_re * b_re - sign * a_im * b_im;
  im += a_im * b_re + sign * a_re * b_im;
}

// For q = a r, or a conj(r) on the head side: adds the gradients of a and r, given that of q.
inline void ComplexProductBackward(ConstRow a, ConstRow r, Side side, ConstRow d_q, Row d_a,
                                   Row d_r) {
  AddComplexProduct(d_q, r, -Direction(side), d_a);
  if (side == Side::kTail) {
    AddComplexProduct(d_q, a, -1, d_r);
  } else {
    AddComplexProduct(a, d_q, -1, d_r);
  }
}

}  // namespace kgserve

#endif  // KGSERVE_CORE_MODELS_ARRAYS_H_
