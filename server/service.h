#ifndef KGSERVE_SERVER_SERVICE_H_
#define KGSERVE_SERVER_SERVICE_H_

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "server/capacity.h"
#include "server/errand.h"
#include "server/guard.h"
#include "server/methods.h"
#include "server/model_source.h"
#include "server/monitor.h"
#include "server/scheduler.h"

namespace kgserve {

// A serialised message. A call's last one keeps its place until the transport has sent it, so
// callers that do not read cannot pile up responses.
struct Reply {
  std::string bytes;
  Capacity::Share place = {};
  Capacity::Share memory = {};
};

// A transport's end of one call. One thread uses it at a time, and End is its last use.
class Caller {
 public:
  virtual ~Caller() = default;

  // CANCELLED or DEADLINE_EXCEEDED once nobody waits for the answer.
  virtual absl::Status Interest() const = 0;
  virtual Deadline deadline() const { return Deadline::max(); }
  // Sends a message of a stream, and calls `sent` when it has gone or cannot go.
  virtual void Send(Reply reply, std::function<void()> sent) = 0;
  // A stream's last reply is empty.
  virtual void End(absl::StatusOr<Reply> outcome) = 0;
};

struct QueueLimits {
  int calls = 1024;  // Light ones. A quarter as many bulk calls have places of their own.
  int64_t bulk_bytes = int64_t{1} << 30;
};

// All that happens to a call between its transport and its handler: the checks, the bounded queues,
// the batching, and the counting. Thread-safe.
class Service {
 public:
  using Clock = std::chrono::steady_clock;

  // The arguments must outlive it, and `pool` must be driven by tasks.
  Service(const ModelSource& store, const Guard& guard, ThreadPool& pool, QueueLimits limits = {});

  // Whether to read a request at all. A refusal counts as a call.
  absl::Status Screen(const Method& method, const Credentials& credentials);
  // Counts a call that the transport could not pass on.
  void Refused(const Method& method, const absl::Status& status) {
    monitor_.Ended(method, status.code());
  }
  // Takes a request that was screened, and returns in a moment. `request` need not outlive that.
  void Start(const Method& method, std::string_view request, std::unique_ptr<Caller> caller);

  // Only ListModels is answered before this.
  void Open() { phase_ = Phase::kReady; }
  // Calls are still answered, but those that are unfinished at `deadline` end with UNAVAILABLE.
  void Drain(Clock::time_point deadline);
  bool ready() const { return phase_ == Phase::kReady; }
  // Returns once no call waits for a worker, or has one.
  void AwaitIdle() { scheduler_.AwaitIdle(); }

  bool shard() const { return store_.current()->shard.has_value(); }
  const Guard& guard() const { return guard_; }
  const QueueLimits& limits() const { return limits_; }
  std::string MetricsText() const;

 private:
  enum class Phase { kStarting, kReady, kDraining };
  struct Job;
  using JobPtr = std::shared_ptr<Job>;

  absl::StatusOr<Queue> Admit(std::string_view request, Job& job);
  absl::StatusOr<Deadline> WantedUntil(const Job& job) const;
  bool TakeUp(Job& job);
  void AnswerTogether(std::span<JobPtr> jobs);
  void Step(Queue queue, const JobPtr& job);
  void Enqueue(Queue queue, JobPtr job);
  void End(Job& job, const absl::Status& status);

  const ModelSource& store_;
  const Guard& guard_;
  const QueueLimits limits_;
  Monitor monitor_;
  Capacity light_places_;
  Capacity bulk_places_;
  Capacity bulk_memory_;
  std::atomic<Phase> phase_ = Phase::kStarting;
  std::atomic<Clock::time_point> deadline_ = Clock::time_point::max();
  Scheduler<JobPtr> scheduler_;  // Last, so that its turns end before the rest goes.
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_SERVICE_H_
