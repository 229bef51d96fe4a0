#ifndef KGSERVE_SERVER_WORK_H_
#define KGSERVE_SERVER_WORK_H_

#include <algorithm>
#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"

namespace kgserve {

// What a call will take, as far as its request tells.
struct Demand {
  double queries = 1;    // Its work, in plain queries.
  int64_t bytes = 0;     // Of its response, in memory.
  bool trivial = false;  // Whether doing it is quicker than waking a worker for it.
};

enum class Next {
  kStep,
  kSend,  // The response holds a message of a stream. There may be more.
  kEnd,   // The response is whole, or the stream has no more.
};

// Does a short step of a call each time that it is called, so that other calls get their turns, and
// a call that nobody waits for soon ends.
using Work = std::function<absl::StatusOr<Next>()>;

// How many queries the next step should take, from how long the last one took. A step aims at a few
// milliseconds, but on a large table it runs longer to share its pass among enough queries.
class StepSize {
 public:
  double queries() const { return queries_; }

  void Took(double queries, double seconds) {
    const double rate = queries / std::max(seconds, 1e-9);
    const double fitting =
        std::max(rate * kAimSeconds, std::min(kEnoughToShare, rate * kLongSeconds));
    if (queries > 0)
      queries_ = std::clamp(fitting, 1.0, std::min(kGrowth * queries_, kMostQueries));
  }

 private:
  static constexpr double kAimSeconds = 0.005;
  static constexpr double kLongSeconds = 0.05;
  static constexpr double kEnoughToShare = 128;
  static constexpr double kMostQueries = 2048;
  static constexpr double kGrowth = 8;

  double queries_ = 64;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_WORK_H_
