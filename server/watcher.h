#ifndef KGSERVE_SERVER_WATCHER_H_
#define KGSERVE_SERVER_WATCHER_H_

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "server/model_source.h"

namespace kgserve {

// Refreshes a source on a thread of its own.
class Watcher {
 public:
  struct Options {
    double poll_seconds;  // If 0, only on request.
    // Whether loading gives way to calls. It must not if it uses gRPC, whose polling it would take
    // on.
    bool gives_way = true;
    std::function<void()> after = [] {};  // Follows anything that may have changed the set.
  };

  Watcher(ModelSource& store, Options options);

  void RequestRefresh();
  // If so, destroying it waits for a load, which may take long.
  bool at_work() const { return at_work_; }

 private:
  void Watch(const std::stop_token& stop, ModelSource& store, const Options& options);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool requested_ = false;
  std::atomic<bool> at_work_ = false;
  std::jthread thread_;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_WATCHER_H_
