#include "core/base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <latch>
#include <memory>

#include "core/base/matrix.h"

namespace kgserve {
namespace {

thread_local bool works_alone = false;

// Waking a sleeping thread takes about as long as a whole query on a small table, so a thread that
// runs out of work polls for a moment first. It yields, so the polling only uses idle CPU time.
void PollBriefly(absl::FunctionRef<bool()> ready) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::microseconds(100);
  while (!ready() && Clock::now() < deadline) std::this_thread::yield();
}

// Shared with helpers, which may get to it long after the loop has ended.
class Loop {
 public:
  Loop(int n, absl::FunctionRef<void(int)> body) : n_(n), body_(body), unfinished_(n) {}

  void Help() {
    for (int i = next_++; i < n_; i = next_++) {
      try {
        body_(i);
      } catch (...) {
        if (!failed_.test_and_set()) failure_ = std::current_exception();
      }
      unfinished_.count_down();
    }
  }

  void Wait() {
    PollBriefly([&] { return unfinished_.try_wait(); });
    unfinished_.wait();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const int n_;
  const absl::FunctionRef<void(int)> body_;
  std::atomic<int> next_ = 0;
  std::latch unfinished_;
  std::atomic_flag failed_;
  std::exception_ptr failure_;
};

}  // namespace

ThreadPool::ThreadPool(int threads, Driver driver) : threads_(threads) {
  for (int i = driver == Driver::kCaller ? 1 : 0; i < threads; ++i) {
    workers_.emplace_back([this] { Work(); });
  }
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
}

void ThreadPool::Schedule(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    queued_ = tasks_.size();
  }
  wake_.notify_one();
}

void ThreadPool::ParallelFor(int n, absl::FunctionRef<void(int)> body) {
  const int helpers = std::min(n, threads_) - 1;
  if (helpers <= 0 || works_alone) {
    for (int i = 0; i < n; ++i) body(i);
    return;
  }
  const auto loop = std::make_shared<Loop>(n, body);
  for (int i = 0; i < helpers; ++i) Schedule([loop] { loop->Help(); });
  loop->Help();
  loop->Wait();
}

void ThreadPool::ParallelRanges(int n, int grain, absl::FunctionRef<void(int, int)> body) {
  ParallelFor(DivideRoundingUp(n, grain),
              [&](int i) { body(i * grain, std::min(grain, n - i * grain)); });
}

void ThreadPool::WorkAlone() { works_alone = true; }

void ThreadPool::Work() {
  while (true) {
    PollBriefly([&] { return queued_ > 0; });
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [&] { return stopping_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    queued_ = tasks_.size();
    lock.unlock();
    task();
  }
}

}  // namespace kgserve
