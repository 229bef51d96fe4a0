#ifndef KGSERVE_SERVER_ERRAND_H_
#define KGSERVE_SERVER_ERRAND_H_

#include <chrono>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace kgserve {

using Deadline = std::chrono::system_clock::time_point;

// While one exists, its thread is working for some callers. This is how their deadlines and their
// leaving reach a router's calls to its shards, through the code in between that knows of neither.
class Errand {
 public:
  using Interest = absl::FunctionRef<absl::StatusOr<Deadline>()>;

  explicit Errand(Interest interest) : interest_(interest) { current = this; }
  Errand(const Errand&) = delete;
  ~Errand() { current = nullptr; }

  // Until when this thread's work is wanted, or why it no longer is.
  static absl::StatusOr<Deadline> WantedUntil() {
    return current != nullptr ? current->interest_() : Deadline::max();
  }

 private:
  static inline thread_local const Errand* current = nullptr;
  Interest interest_;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_ERRAND_H_
