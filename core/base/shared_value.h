#ifndef KGSERVE_CORE_BASE_SHARED_VALUE_H_
#define KGSERVE_CORE_BASE_SHARED_VALUE_H_

#include <memory>
#include <mutex>

namespace kgserve {

// An immutable value that one thread replaces while others read it. A reader keeps the one that it
// got. This is std::atomic<std::shared_ptr>, whose lock ThreadSanitizer cannot see in GCC 12.
template <typename T>
class SharedValue {
 public:
  std::shared_ptr<const T> Get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }

  void Set(std::shared_ptr<const T> value) {
    const std::lock_guard lock(mutex_);
    value_.swap(value);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const T> value_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_BASE_SHARED_VALUE_H_
