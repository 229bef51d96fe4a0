#ifndef KGSERVE_CORE_PREDICT_BIAS_CACHE_H_
#define KGSERVE_CORE_PREDICT_BIAS_CACHE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "core/base/matrix.h"
#include "core/models/model.h"

namespace kgserve {

// Biases may take a quarter as much memory as the entity table, or this much if that is more.
inline constexpr int64_t kMinBiasBytes = 64 << 20;

// The candidate biases of a projected model, for the most recently used relations. Thread-safe.
class BiasCache {
 public:
  using Bias = std::shared_ptr<const Buffer<float>>;

  explicit BiasCache(size_t capacity) : capacity_(capacity) {}

  // Threads that miss the same relation at the same time wait for one call to `compute`.
  Bias Get(DirectedRelation relation, absl::FunctionRef<Buffer<float>()> compute);

 private:
  struct Entry {
    std::once_flag computed;
    Buffer<float> bias;
    uint64_t last_use = 0;
  };

  const size_t capacity_;
  std::mutex mutex_;
  std::map<DirectedRelation, std::shared_ptr<Entry>> entries_;
  uint64_t uses_ = 0;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_BIAS_CACHE_H_
