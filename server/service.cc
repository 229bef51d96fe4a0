#include "server/service.h"

#include <google/protobuf/arena.h>

#include <utility>

#include "core/base/program.h"
#include "core/base/status.h"
#include "server/handlers.h"

namespace kgserve {
namespace {

constexpr size_t kMostSharedCalls = 256;
// A call of more work than this many plain queries is bulk.
constexpr double kMostLightQueries = 16;
constexpr double kRequestBytesInAQuery = 16 << 10;
// A parsed request beside a serialised one, if its labels are short.
constexpr int64_t kParsedGrowth = 8;

}  // namespace

struct Service::Job {
  Job(const Method& method, std::unique_ptr<Caller> caller)
      : method(method), caller(std::move(caller)) {}

  const Method& method;
  const std::unique_ptr<Caller> caller;
  Reply last;
  // Room for a usual call's messages, which then take no allocation.
  alignas(std::max_align_t) std::array<char, 3072> room;
  google::protobuf::Arena arena{room.data(), room.size()};
  Method::Message& request = *method.request.New(&arena);
  Method::Message& response = *method.response.New(&arena);
  Work work;
  bool trivial = false;
  Stopwatch waiting;
  double queue_seconds = 0;
  double compute_seconds = 0;
};

Service::Service(const ModelSource& store, const Guard& guard, ThreadPool& pool, QueueLimits limits)
    : store_(store),
      guard_(guard),
      limits_(limits),
      monitor_(shard()),
      light_places_(limits.calls, "overloaded: too many calls are waiting; retry after a pause"),
      bulk_places_(DivideRoundingUp(limits.calls, 4),
                   "overloaded: too many bulk calls are open; retry after a pause"),
      bulk_memory_(limits.bulk_bytes,
                   "overloaded: bulk calls hold too much memory; retry after a pause"),
      scheduler_(pool, kMostSharedCalls, [this](Queue queue, std::span<JobPtr> jobs) {
        queue == Queue::kShared ? AnswerTogether(jobs) : Step(queue, jobs[0]);
      }) {}

absl::Status Service::Screen(const Method& method, const Credentials& credentials) {
  absl::Status status = guard_.Check(credentials);
  if (phase_ == Phase::kStarting && method.trait != Method::Trait::kEarly)
    status.Update(absl::UnavailableError("the models are not loaded yet"));
  if (!status.ok()) Refused(method, status);
  return status;
}

void Service::Start(const Method& method, std::string_view request,
                    std::unique_ptr<Caller> caller) {
  JobPtr job = std::make_shared<Job>(method, std::move(caller));
  const absl::StatusOr<Queue> queue = Admit(request, *job);
  if (!queue.ok()) return End(*job, queue.status());
  job->trivial ? Step(*queue, job) : Enqueue(*queue, std::move(job));
}

void Service::Drain(Clock::time_point deadline) {
  deadline_ = deadline;
  phase_ = Phase::kDraining;
}

std::string Service::MetricsText() const {
  return monitor_.Report({.models = *store_.current(),
                          .ready = ready(),
                          .credentials_stale = guard_.stale(),
                          .light_calls = light_places_.used(),
                          .bulk_calls = bulk_places_.used()});
}

absl::StatusOr<Queue> Service::Admit(std::string_view request, Job& job) {
  KG_RETURN_IF_ERROR(Contain([&] { return job.method.Parse(request, job.request); }));
  KG_ASSIGN_OR_RETURN(const Demand demand, job.method.weigh(*store_.current(), job.request));
  if (demand.queries + static_cast<double>(request.size()) / kRequestBytesInAQuery <=
      kMostLightQueries) {
    KG_ASSIGN_OR_RETURN(job.last.place, light_places_.Take(1));
    job.trivial = demand.trivial;
    return job.method.trait == Method::Trait::kShared ? Queue::kShared : Queue::kLight;
  }
  KG_ASSIGN_OR_RETURN(job.last.place, bulk_places_.Take(1));
  KG_ASSIGN_OR_RETURN(job.last.memory,
                      bulk_memory_.Take(demand.bytes + kParsedGrowth * std::ssize(request)));
  return Queue::kBulk;
}

void Service::Enqueue(Queue queue, JobPtr job) {
  job->waiting = {};
  scheduler_.Add(queue, std::move(job));
}

absl::StatusOr<Deadline> Service::WantedUntil(const Job& job) const {
  KG_RETURN_IF_ERROR(job.caller->Interest());
  if (phase_ == Phase::kDraining && Clock::now() >= deadline_.load())
    return absl::UnavailableError("the server is stopping");
  return job.caller->deadline();
}

// Ends a job that should get no more work, and then returns false.
bool Service::TakeUp(Job& job) {
  job.queue_seconds += job.waiting.Seconds();
  const absl::Status status = WantedUntil(job).status();
  if (!status.ok()) End(job, status);
  return status.ok();
}

void Service::AnswerTogether(std::span<JobPtr> jobs) {
  std::vector<Job*> live;
  std::vector<Predictions::Call> calls;
  for (const JobPtr& job : jobs) {
    if (!TakeUp(*job)) continue;
    live.push_back(job.get());
    calls.push_back({static_cast<const v1::PredictRequest*>(&job->request),
                     static_cast<v1::PredictResponse*>(&job->response)});
  }
  if (live.empty()) return;
  monitor_.Batched(live.size());
  // No call waits for the others: while the batch waits for a shard, each ends in its own time.
  const auto any_wanted = [&]() -> absl::StatusOr<Deadline> {
    std::optional<Deadline> latest;
    for (Job*& job : live) {
      if (job == nullptr) continue;
      const absl::StatusOr<Deadline> deadline = WantedUntil(*job);
      if (deadline.ok()) latest = std::max(latest.value_or(*deadline), *deadline);
      if (!deadline.ok()) End(*std::exchange(job, nullptr), deadline.status());
    }
    if (latest) return *latest;
    return absl::CancelledError("the callers left");
  };
  const Stopwatch clock;
  const absl::Status status = Contain([&] {
    const Errand errand(any_wanted);
    Predictions(store_.current()).Answer(calls).IgnoreError();  // Each call has its own status.
    return absl::OkStatus();
  });
  const double seconds = clock.Seconds();
  for (size_t i = 0; i < live.size(); ++i) {
    if (live[i] == nullptr) continue;
    live[i]->compute_seconds = seconds;
    End(*live[i], status.ok() ? calls[i].status : status);
  }
}

void Service::Step(Queue queue, const JobPtr& job) {
  if (!TakeUp(*job)) return;
  const Stopwatch clock;
  Next next = Next::kEnd;
  const auto wanted = [&] { return WantedUntil(*job); };
  const absl::Status status = Contain([&] {
    const Errand errand(wanted);
    if (!job->work) job->work = job->method.begin(store_.current(), job->request, job->response);
    KG_ASSIGN_OR_RETURN(next, job->work());
    return absl::OkStatus();
  });
  job->compute_seconds += clock.Seconds();
  if (next == Next::kEnd) return End(*job, status);
  if (next == Next::kStep) return Enqueue(queue, job);
  Reply reply = {job->response.SerializeAsString()};
  job->response.Clear();
  job->caller->Send(std::move(reply), [this, queue, job] { Enqueue(queue, job); });
}

void Service::End(Job& job, const absl::Status& status) {
  monitor_.Ended(job.method, status.code());
  if (job.queue_seconds > 0) monitor_.Worked(job.method, job.queue_seconds, job.compute_seconds);
  job.work = nullptr;
  Reply reply = std::move(job.last);
  if (!status.ok()) return job.caller->End(status);
  reply.bytes = job.response.SerializeAsString();
  job.caller->End(std::move(reply));
}

}  // namespace kgserve
