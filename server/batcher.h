#ifndef KGSERVE_SERVER_BATCHER_H_
#define KGSERVE_SERVER_BATCHER_H_

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/base/thread_pool.h"

namespace kgserve {

// Batches jobs with no timer: a free worker takes whatever is waiting. An idle server therefore
// adds no delay, and a busy one forms larger batches the further it falls behind. Thread-safe.
template <typename Job>
class Batcher {
 public:
  using Process = std::function<void(std::span<Job>)>;

  Batcher(ThreadPool& pool, size_t max_batch, Process process)
      : pool_(pool), queue_(std::make_shared<Queue>(max_batch, std::move(process))) {}

  void Add(Job job) {
    std::unique_lock lock(queue_->mutex);
    queue_->jobs.push_back(std::move(job));
    // One task is due for each full or partial batch that is waiting.
    const bool opens_batch = (queue_->jobs.size() - 1) % queue_->max_batch == 0;
    lock.unlock();
    if (opens_batch) pool_.Schedule([queue = queue_] { queue->TakeBatch(); });
  }

 private:
  // Shared with the tasks, which may still be returning when the last job's owner moves on.
  struct Queue {
    Queue(size_t max_batch, Process process) : max_batch(max_batch), process(std::move(process)) {}

    void TakeBatch() {
      std::unique_lock lock(mutex);
      const auto end = jobs.begin() + std::min(jobs.size(), max_batch);
      std::vector<Job> batch(std::move_iterator(jobs.begin()), std::move_iterator(end));
      jobs.erase(jobs.begin(), end);
      lock.unlock();
      process(batch);
    }

    const size_t max_batch;
    const Process process;
    std::mutex mutex;
    std::deque<Job> jobs;
  };

  ThreadPool& pool_;
  std::shared_ptr<Queue> queue_;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_BATCHER_H_
