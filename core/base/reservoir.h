#ifndef KGSERVE_CORE_BASE_RESERVOIR_H_
#define KGSERVE_CORE_BASE_RESERVOIR_H_

#include <vector>

#include "core/base/random.h"

namespace kgserve {

// A uniform sample of a stream, in which each item stands for Weight() of it.
template <typename T>
class Reservoir {
 public:
  Reservoir(size_t size, Rng rng) : size_(size), rng_(rng) {}

  void Offer(const T& item) {
    ++seen_;
    if (items_.size() < size_) return items_.push_back(item);
    if (const auto place = static_cast<size_t>(rng_.Below(seen_)); place < size_)
      items_[place] = item;
  }
  std::vector<T>& items() { return items_; }
  double Weight() const { return static_cast<double>(seen_) / static_cast<double>(items_.size()); }

 private:
  size_t size_;
  Rng rng_;
  int64_t seen_ = 0;
  std::vector<T> items_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_BASE_RESERVOIR_H_
