#ifndef KGSERVE_CORE_BASE_RANDOM_H_
#define KGSERVE_CORE_BASE_RANDOM_H_

#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>
#include <utility>

namespace kgserve {

// SplitMix64. Its state is one word, so each unit of parallel work can fork a stream of its own,
// and results do not depend on which thread runs it or when.
class Rng {
 public:
  explicit Rng(uint64_t seed) : state_(seed) {}

  // An independent stream, determined by this one's state and `key`.
  Rng Fork(uint64_t key) const { return Rng(Mix(state_ ^ Mix(key + kGolden))); }

  uint64_t Next() { return Mix(state_ += kGolden); }

  // In [0, n).
  int64_t Below(int64_t n) {
    return static_cast<int64_t>(static_cast<__uint128_t>(Next()) * n >> 64);
  }
  // In [0, 1).
  double Uniform() { return static_cast<double>(Next() >> 11) * 0x1p-53; }
  // In [-bound, bound].
  float Symmetric(float bound) { return static_cast<float>(2 * Uniform() - 1) * bound; }

  float Normal() {
    const float radius = std::sqrt(-2 * std::log(static_cast<float>(1 - Uniform())));
    return radius * std::cos(Symmetric(std::numbers::pi_v<float>));
  }

  void FillSymmetric(std::span<float> values, float bound) {
    for (float& value : values) value = Symmetric(bound);
  }

  template <typename Range>
  void Shuffle(Range& items) {
    for (int64_t n = std::ssize(items); n > 1; --n) std::swap(items[n - 1], items[Below(n)]);
  }

 private:
  static constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;

  static uint64_t Mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t state_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_BASE_RANDOM_H_
