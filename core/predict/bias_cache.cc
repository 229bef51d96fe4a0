#include "core/predict/bias_cache.h"

#include <algorithm>

namespace kgserve {

BiasCache::Bias BiasCache::Get(DirectedRelation relation,
                               absl::FunctionRef<Buffer<float>()> compute) {
  std::unique_lock lock(mutex_);
  if (!entries_.contains(relation)) {
    if (entries_.size() >= capacity_) {
      entries_.erase(std::ranges::min_element(
          entries_, {}, [](const auto& entry) { return entry.second->last_use; }));
    }
    entries_[relation] = std::make_shared<Entry>();
  }
  const std::shared_ptr<Entry> entry = entries_[relation];
  entry->last_use = ++uses_;
  lock.unlock();

  std::call_once(entry->computed, [&] { entry->bias = compute(); });
  return {entry, &entry->bias};
}

}  // namespace kgserve
