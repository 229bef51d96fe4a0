#ifndef KGSERVE_SERVER_CAPACITY_H_
#define KGSERVE_SERVER_CAPACITY_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace kgserve {

// A bound on something that calls hold, such as places in a queue or memory. Thread-safe.
class Capacity {
 public:
  // Gives back what was taken when it is destroyed, which may be after the Capacity.
  class Share {
   public:
    Share() = default;
    Share(Share&&) = default;
    Share& operator=(Share other) {
      used_.swap(other.used_);
      std::swap(amount_, other.amount_);
      return *this;
    }
    ~Share() {
      if (used_ != nullptr) *used_ -= amount_;
    }

   private:
    friend Capacity;
    std::shared_ptr<std::atomic<int64_t>> used_;
    int64_t amount_ = 0;
  };

  Capacity(int64_t limit, const char* refusal) : limit_(limit), refusal_(refusal) {}

  // UNAVAILABLE if it does not fit. More than the whole limit fits when nothing else is taken,
  // since waiting would never help.
  absl::StatusOr<Share> Take(int64_t amount) {
    int64_t used = *used_;
    do {
      if (used > 0 && used + amount > limit_) return absl::UnavailableError(refusal_);
    } while (!used_->compare_exchange_weak(used, used + amount));
    Share share;
    share.used_ = used_;
    share.amount_ = amount;
    return share;
  }

  int64_t used() const { return *used_; }

 private:
  const int64_t limit_;
  const char* const refusal_;
  const std::shared_ptr<std::atomic<int64_t>> used_ = std::make_shared<std::atomic<int64_t>>(0);
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_CAPACITY_H_
