#ifndef KGSERVE_CORE_BASE_STOPWATCH_H_
#define KGSERVE_CORE_BASE_STOPWATCH_H_

#include <chrono>

namespace kgserve {

class Stopwatch {
 public:
  double Seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_BASE_STOPWATCH_H_
