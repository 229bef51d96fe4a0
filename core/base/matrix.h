// Row-major matrices: `View` borrows, `Matrix` owns.

#ifndef KGSERVE_CORE_BASE_MATRIX_H_
#define KGSERVE_CORE_BASE_MATRIX_H_

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <span>
#include <type_traits>
#include <vector>

namespace kgserve {

// Memory aligned to a cache line and, if large, backed by huge pages. Release it with std::free.
void* AllocateAligned(size_t bytes);

// Leaves new elements uninitialised, so that pages which are never written cost no memory.
template <typename T>
struct AlignedAllocator {
  using value_type = T;

  AlignedAllocator() = default;
  template <typename U>
  explicit AlignedAllocator(AlignedAllocator<U> /*other*/) {}

  // NOLINTBEGIN(readability-identifier-naming): the standard names these.
  T* allocate(size_t n) { return static_cast<T*>(AllocateAligned(n * sizeof(T))); }
  void deallocate(T* memory, size_t /*n*/) { std::free(memory); }
  void construct(T* /*element*/) {}
  // NOLINTEND(readability-identifier-naming)
  bool operator==(const AlignedAllocator&) const = default;
};

template <typename T>
using Buffer = std::vector<T, AlignedAllocator<T>>;

using Row = std::span<float>;
using ConstRow = std::span<const float>;

template <typename T>
struct View {
  T* data = nullptr;
  int rows = 0;
  int cols = 0;
  ptrdiff_t stride = 0;  // Elements from the start of one row to the start of the next.

  std::span<T> operator[](int row) const {
    return {data + row * stride, static_cast<size_t>(cols)};
  }
  View Rows(int first, int count) const { return {data + first * stride, count, cols, stride}; }
  View Cols(int first, int count) const { return {data + first, rows, count, stride}; }

  operator View<const T>() const { return {data, rows, cols, stride}; }  // NOLINT: as std::span.
};

using MatrixView = View<float>;
using ConstMatrixView = View<const float>;

// `values` seen as a matrix of `rows` equal rows.
template <typename T>
View<T> Reshape(std::span<T> values, int rows) {
  const int cols = static_cast<int>(values.size() / rows);
  return {values.data(), rows, cols, cols};
}

template <typename T>
class BasicMatrix {
 public:
  BasicMatrix() = default;
  // The values are unspecified.
  BasicMatrix(int rows, int cols) { Resize(rows, cols); }

  // Changes the shape, reusing the memory. The values are unspecified afterwards.
  BasicMatrix& Resize(int rows, int cols) {
    rows_ = rows;
    cols_ = cols;
    values_.clear();
    values_.resize(static_cast<size_t>(rows) * cols);
    return *this;
  }
  BasicMatrix& Zero() {
    std::fill(values_.begin(), values_.end(), T{});
    return *this;
  }

  int rows() const { return rows_; }
  int cols() const { return cols_; }
  std::span<T> values() { return values_; }
  std::span<const T> values() const { return values_; }
  View<T> view() { return {values_.data(), rows_, cols_, cols_}; }
  View<const T> view() const { return {values_.data(), rows_, cols_, cols_}; }
  std::span<T> operator[](int row) { return view()[row]; }
  std::span<const T> operator[](int row) const { return view()[row]; }

  bool operator==(const BasicMatrix&) const = default;

 private:
  int rows_ = 0;
  int cols_ = 0;
  Buffer<T> values_;
};

using Matrix = BasicMatrix<float>;

template <typename T>
constexpr T DivideRoundingUp(T n, std::type_identity_t<T> divisor) {
  return (n + divisor - 1) / divisor;
}

}  // namespace kgserve

#endif  // KGSERVE_CORE_BASE_MATRIX_H_
