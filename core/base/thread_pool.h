#ifndef KGSERVE_CORE_BASE_THREAD_POOL_H_
#define KGSERVE_CORE_BASE_THREAD_POOL_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace kgserve {

// The only source of parallelism: kernels and models are single-threaded, and their callers spread
// them over a pool. Thread-safe.
class ThreadPool {
 public:
  // Who starts the loops. A thread outside the pool works in its own loops, so it counts as one of
  // the `threads`; a pool that is fed through Schedule starts them all.
  enum class Driver { kCaller, kTasks };

  explicit ThreadPool(int threads, Driver driver = Driver::kCaller);
  // Runs the tasks that are still queued.
  ~ThreadPool();

  int threads() const { return threads_; }

  // Runs `task` on a worker, in order of arrival. Needs Driver::kTasks.
  void Schedule(std::function<void()> task);

  // Calls body(0) ... body(n - 1) on this thread and any idle workers, and returns when all are
  // done. Tasks and bodies may call it too. If a body throws, the exception is rethrown here.
  void ParallelFor(int n, absl::FunctionRef<void(int)> body);

  // The same over [0, n), as body(first, count) with `count` at most `grain`.
  void ParallelRanges(int n, int grain, absl::FunctionRef<void(int, int)> body);

  // From now on, this thread's loops take no workers: it has work that should not delay theirs.
  static void WorkAlone();

 private:
  void Work();

  const int threads_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  std::atomic<size_t> queued_ = 0;  // tasks_.size(), for polling without the lock.
  bool stopping_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_BASE_THREAD_POOL_H_
