#include "client/load.h"

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "kgserve/v1/link_prediction.grpc.pb.h"

namespace kgserve {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Buckets that grow by 1%, from a microsecond to hours.
class Histogram {
 public:
  void Add(double seconds) {
    ++counts_[static_cast<size_t>(
        std::clamp<double>(std::log(seconds / kLeast) / kStep, 0, kBuckets - 1))];
    ++total_;
  }
  double Quantile(double share) const {
    double left = share * static_cast<double>(total_);
    for (int bucket = 0; bucket < kBuckets && total_ > 0; ++bucket) {
      left -= static_cast<double>(counts_[bucket]);
      if (left <= 0) return kLeast * std::exp((bucket + 0.5) * kStep);
    }
    return 0;
  }

 private:
  static constexpr double kLeast = 1e-6;
  static constexpr double kStep = 0.01;
  static constexpr int kBuckets = 2400;

  std::vector<int64_t> counts_ = std::vector<int64_t>(kBuckets);
  int64_t total_ = 0;
};

struct Call {
  double due = 0;
  std::optional<grpc::ClientContext> context;
  v1::PredictResponse response;
  grpc::Status status;
};

}  // namespace

LoadReport GenerateLoad(const Client& client, std::span<const v1::PredictRequest> requests,
                        const LoadPlan& plan) {
  const auto stub = v1::LinkPrediction::NewStub(client.channel());
  std::vector<Call> calls(plan.in_flight);
  std::vector<Call*> idle;
  for (Call& call : calls) idle.push_back(&call);
  grpc::CompletionQueue queue;
  LoadReport report;
  Histogram latencies;
  const auto now = [start = Clock::now()] { return Seconds(Clock::now() - start).count(); };
  const auto in = [](double seconds) {
    return std::chrono::system_clock::now() +
           std::chrono::ceil<std::chrono::microseconds>(Seconds(seconds));
  };

  for (size_t sent = 0;;) {
    const double due = plan.rate > 0 ? static_cast<double>(sent) / plan.rate : now();
    const bool more = due < plan.seconds;
    if (more && (plan.rate > 0 ? due <= now() : !idle.empty())) {
      const v1::PredictRequest& request = requests[sent++ % requests.size()];
      if (idle.empty()) {
        ++report.dropped;
      } else {
        Call& call = *idle.back();
        idle.pop_back();
        call.due = due;
        client.Prepare(call.context.emplace());
        stub->AsyncPredict(&*call.context, request, &queue)
            ->Finish(&call.response, &call.status, &call);
      }
      if (plan.rate == 0) continue;
    } else if (!more && idle.size() == calls.size()) {
      break;
    }

    // gRPC rounds a wait up to a millisecond, which would count as latency. So the last is polled.
    const double wait = more && plan.rate > 0 ? due - now() - 1.5e-3 : 1;
    void* tag = nullptr;
    bool ok = false;
    if (queue.AsyncNext(&tag, &ok, in(wait > 0 ? wait : -1)) != grpc::CompletionQueue::GOT_EVENT)
      continue;
    Call& call = *idle.emplace_back(static_cast<Call*>(tag));
    if (call.status.ok()) {
      ++report.answered;
      report.exact += call.response.exact() ? 1 : 0;
      latencies.Add(now() - call.due);
    } else {
      ++report.failed;
      report.first_failure.Update(ToStatus(call.status));
    }
  }
  report.seconds = std::max(now(), plan.seconds);
  report.p50 = latencies.Quantile(0.5);
  report.p99 = latencies.Quantile(0.99);
  return report;
}

}  // namespace kgserve
