#include "server/watcher.h"

#include <sys/resource.h>
#include <unistd.h>

#include <chrono>

#include "core/base/stopwatch.h"

namespace kgserve {
namespace {

// About a tenth of a CPU where calls want all of it, so that a busy server still follows its files.
constexpr int kNiceness = 10;
constexpr double kSweepSeconds = 1;

}  // namespace

Watcher::Watcher(ModelStore& store, double poll_seconds)
    : thread_(
          [=, this, &store](const std::stop_token& stop) { Watch(stop, store, poll_seconds); }) {}

void Watcher::RequestRefresh() {
  const std::lock_guard lock(mutex_);
  requested_ = true;
  wake_.notify_one();
}

void Watcher::Watch(const std::stop_token& stop, ModelStore& store, double poll_seconds) {
  ThreadPool::WorkAlone();
  setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, 0) + kNiceness);
  const std::chrono::duration<double> tick(poll_seconds > 0 ? std::min(poll_seconds, kSweepSeconds)
                                                            : kSweepSeconds);
  for (Stopwatch since_refresh;;) {
    std::unique_lock lock(mutex_);
    const bool requested = wake_.wait_for(lock, stop, tick, [&] { return requested_; });
    requested_ = false;
    lock.unlock();
    if (stop.stop_requested()) return;
    if (requested || (poll_seconds > 0 && since_refresh.Seconds() >= poll_seconds)) {
      // The store logs its failures, and keeps them in its set.
      store.Refresh(requested ? ModelStore::Cause::kRequest : ModelStore::Cause::kPoll)
          .IgnoreError();
      since_refresh = {};
    } else {
      store.Sweep();
    }
  }
}

}  // namespace kgserve
