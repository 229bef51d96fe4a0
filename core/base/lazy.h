#ifndef KGSERVE_CORE_BASE_LAZY_H_
#define KGSERVE_CORE_BASE_LAZY_H_

#include <functional>
#include <mutex>
#include <optional>

namespace kgserve {

// A value that is made on first use. Thread-safe: other users wait for it.
template <typename T>
class Lazy {
 public:
  explicit Lazy(std::function<T()> make) : make_(std::move(make)) {}

  const T& operator*() const {
    std::call_once(made_, [&] { value_.emplace(make_()); });
    return *value_;
  }
  const T* operator->() const { return &**this; }

 private:
  std::function<T()> make_;
  mutable std::once_flag made_;
  mutable std::optional<T> value_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_BASE_LAZY_H_
