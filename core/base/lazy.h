#ifndef KGSERVE_CORE_BASE_LAZY_H_
#define KGSERVE_CORE_BASE_LAZY_H_

#include <atomic>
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
    std::call_once(made_, [&] {
      value_.emplace(make_());
      used_ = true;
    });
    return *value_;
  }
  const T* operator->() const { return &**this; }

  // Makes the value now if `other` has been needed.
  void Follow(const Lazy& other) const {
    if (other.used_) **this;
  }

 private:
  std::function<T()> make_;
  mutable std::once_flag made_;
  mutable std::atomic<bool> used_ = false;
  mutable std::optional<T> value_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_BASE_LAZY_H_
