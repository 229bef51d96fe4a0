#ifndef KGSERVE_SERVER_SCHEDULER_H_
#define KGSERVE_SERVER_SCHEDULER_H_

#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "core/base/stopwatch.h"
#include "core/base/thread_pool.h"

namespace kgserve {

enum class Queue {
  kShared,  // Light jobs that gain from being done together.
  kLight,
  kBulk,  // Jobs that do a short step in each turn, and then queue again.
};

// Hands jobs to a pool's workers, so that no kind can starve another: the next turn goes to the
// queue that has used the least time. There is no timer. A free worker takes whatever shared jobs
// are waiting, so an idle server adds no delay, and a busy one forms larger batches the further it
// falls behind. Thread-safe.
template <typename Job>
class Scheduler {
 public:
  using Turn = std::function<void(Queue, std::span<Job>)>;

  Scheduler(ThreadPool& pool, size_t most_shared, Turn turn) : pool_(pool), turn_(std::move(turn)) {
    Of(Queue::kShared).most = most_shared;
  }
  ~Scheduler() { AwaitIdle(); }

  void Add(Queue queue, Job job) {
    std::unique_lock lock(mutex_);
    Line& line = Of(queue);
    // A queue saves up no time while it is empty.
    if (line.jobs.empty()) line.used = std::max(line.used, least_used_);
    // One task is due for each full or partial batch, though it may take another queue's.
    const bool opens_batch = line.jobs.size() % line.most == 0;
    line.jobs.push_back(std::move(job));
    if (!opens_batch) return;
    ++turns_;
    lock.unlock();
    pool_.Schedule([this] { TakeTurn(); });
  }

  void AwaitIdle() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [&] { return turns_ == 0; });
  }

 private:
  struct Line {
    std::deque<Job> jobs;
    size_t most = 1;
    double used = 0;  // Seconds.
  };

  Line& Of(Queue queue) { return lines_[static_cast<int>(queue)]; }

  void TakeTurn() {
    std::unique_lock lock(mutex_);
    Line& line = *std::ranges::min_element(
        lines_, {}, [](const Line& other) { return std::pair(other.jobs.empty(), other.used); });
    least_used_ = line.used;
    const auto end = line.jobs.begin() + std::min(line.jobs.size(), line.most);
    std::vector<Job> batch(std::move_iterator(line.jobs.begin()), std::move_iterator(end));
    line.jobs.erase(line.jobs.begin(), end);
    lock.unlock();

    const Stopwatch clock;
    turn_(static_cast<Queue>(&line - lines_.data()), batch);
    batch.clear();

    lock.lock();
    line.used += clock.Seconds();
    if (--turns_ == 0) idle_.notify_all();
  }

  ThreadPool& pool_;
  const Turn turn_;
  std::mutex mutex_;
  std::condition_variable idle_;
  std::array<Line, 3> lines_;
  double least_used_ = 0;
  int turns_ = 0;  // Due or under way.
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_SCHEDULER_H_
