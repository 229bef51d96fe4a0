#ifndef KGSERVE_SERVER_WATCHER_H_
#define KGSERVE_SERVER_WATCHER_H_

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "server/model_store.h"

namespace kgserve {

// Refreshes a store on a thread of its own, which gives way to those that answer calls.
class Watcher {
 public:
  // With `poll_seconds` 0, only on request.
  Watcher(ModelStore& store, double poll_seconds);

  void RequestRefresh();
  // If so, destroying it waits for a load, which may take long.
  bool at_work() const { return at_work_; }

 private:
  void Watch(const std::stop_token& stop, ModelStore& store, double poll_seconds);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool requested_ = false;
  std::atomic<bool> at_work_ = false;
  std::jthread thread_;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_WATCHER_H_
