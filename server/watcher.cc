#include "server/watcher.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <fstream>

#include "core/base/resources.h"
#include "core/base/stopwatch.h"

namespace kgserve {
namespace {

constexpr double kSweepSeconds = 1;

// Runs `work` on a thread that gives way to calls. An idle thread does so at once, which keeps
// their latency, but a `busy` server would starve it; there it gets about a tenth of a CPU instead.
// It is a new thread because a priority cannot be raised again.
void RunAside(bool busy, absl::FunctionRef<void()> work) {
  const std::jthread thread([=] {
    ThreadPool::WorkAlone();
    const sched_param none = {};
    busy ? setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, 0) + 10)
         : sched_setscheduler(0, SCHED_IDLE, &none);
    work();
  });
}

// Whether there has been little CPU time to spare since it was made: in the process's share, or on
// the machine.
class Usage {
 public:
  bool Busy() const {
    const double own = static_cast<double>(std::clock() - start_) / CLOCKS_PER_SEC;
    return own > clock_.Seconds() * AvailableCpus() / 2 ||
           IdleSeconds() - idle_ < clock_.Seconds() / 4;
  }

 private:
  static double IdleSeconds() {
    double up = 0;
    double idle = 0;
    std::ifstream("/proc/uptime") >> up >> idle;
    return idle;
  }

  Stopwatch clock_;
  std::clock_t start_ = std::clock();
  double idle_ = IdleSeconds();
};

}  // namespace

Watcher::Watcher(ModelSource& store, Options options)
    : thread_([this, &store, options = std::move(options)](const std::stop_token& stop) {
        Watch(stop, store, options);
      }) {}

void Watcher::RequestRefresh() {
  const std::lock_guard lock(mutex_);
  requested_ = true;
  wake_.notify_one();
}

void Watcher::Watch(const std::stop_token& stop, ModelSource& store, const Options& options) {
  const double poll_seconds = options.poll_seconds;
  const std::chrono::duration<double> tick(poll_seconds > 0 ? std::min(poll_seconds, kSweepSeconds)
                                                            : kSweepSeconds);
  for (Stopwatch since_refresh;;) {
    const Usage usage;
    std::unique_lock lock(mutex_);
    const bool requested = wake_.wait_for(lock, stop, tick, [&] { return requested_; });
    requested_ = false;
    lock.unlock();
    if (stop.stop_requested()) return;
    const bool due = requested || (poll_seconds > 0 && since_refresh.Seconds() >= poll_seconds);
    at_work_ = true;
    const auto work = [&] {
      if (!due) return store.Sweep();
      // The store logs its failures, and keeps them in its set.
      store.Refresh(requested ? ModelSource::Cause::kRequest : ModelSource::Cause::kPoll)
          .IgnoreError();
      since_refresh = {};
    };
    options.gives_way ? RunAside(usage.Busy(), work) : work();
    options.after();
    at_work_ = false;
  }
}

}  // namespace kgserve
