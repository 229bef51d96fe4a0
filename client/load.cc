#include "client/load.h"

#include <grpcpp/grpcpp.h>
#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <optional>
#include <thread>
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

class Generator {
 public:
  Generator(const Client& client, std::span<const v1::PredictRequest> requests,
            const LoadPlan& plan)
      : client_(client), requests_(requests), plan_(plan), calls_(plan.in_flight) {
    for (Call& call : calls_) idle_.push_back(&call);
  }

  LoadReport RunClosed() {
    while (!idle_.empty()) Send(Now());
    while (idle_.size() < calls_.size() && Receive()) {
      if (const double now = Now(); now < plan_.seconds) Send(now);
    }
    return Report();
  }

  // gRPC rounds a wait up to a millisecond, which would count as latency. So one thread waits for
  // answers, and another for the time to send.
  LoadReport RunPaced() {
    std::jthread sender([&] {
      prctl(PR_SET_TIMERSLACK, 1);
      for (double due = 0; due < plan_.seconds; due = static_cast<double>(sent_) / plan_.rate) {
        // Where calls are slow, sending them in bursts changes little, and spares a shared CPU.
        if (const double wait = due - Now(); wait > 0)
          std::this_thread::sleep_for(Seconds(std::max(wait, std::min(latest_ / 100, 0.005))));
        Send(due);
      }
      queue_.Shutdown();
    });
    while (Receive()) continue;
    sender.join();
    return Report();
  }

 private:
  struct Call {
    double due = 0;
    std::optional<grpc::ClientContext> context;
    v1::PredictResponse response;
    grpc::Status status;
  };

  double Now() const { return Seconds(Clock::now() - start_).count(); }

  void Send(double due) {
    const v1::PredictRequest& request = requests_[sent_++ % requests_.size()];
    std::unique_lock lock(mutex_);
    if (idle_.empty()) return static_cast<void>(++report_.dropped);
    Call& call = *idle_.back();
    idle_.pop_back();
    lock.unlock();
    call.due = due;
    client_.Prepare(call.context.emplace());
    stub_->AsyncPredict(&*call.context, request, &queue_)
        ->Finish(&call.response, &call.status, &call);
  }

  bool Receive() {
    void* tag = nullptr;
    bool ok = false;
    if (!queue_.Next(&tag, &ok)) return false;
    Call& call = *static_cast<Call*>(tag);
    if (call.status.ok()) {
      ++report_.answered;
      report_.exact += call.response.exact() ? 1 : 0;
      latencies_.Add(latest_ = Now() - call.due);
    } else if (report_.failed++ == 0) {
      report_.first_failure = ToStatus(call.status);
    }
    const std::lock_guard lock(mutex_);
    idle_.push_back(&call);
    return true;
  }

  LoadReport Report() {
    report_.seconds = std::max(Now(), plan_.seconds);
    report_.p50 = latencies_.Quantile(0.5);
    report_.p99 = latencies_.Quantile(0.99);
    return report_;
  }

  const Client& client_;
  const std::span<const v1::PredictRequest> requests_;
  const LoadPlan& plan_;
  const std::unique_ptr<v1::LinkPrediction::Stub> stub_ =
      v1::LinkPrediction::NewStub(client_.channel());
  grpc::CompletionQueue queue_;
  std::vector<Call> calls_;
  std::mutex mutex_;
  std::vector<Call*> idle_;
  size_t sent_ = 0;
  std::atomic<double> latest_ = 0;  // Latency.
  LoadReport report_;
  Histogram latencies_;
  const Clock::time_point start_ = Clock::now();
};

}  // namespace

LoadReport GenerateLoad(const Client& client, std::span<const v1::PredictRequest> requests,
                        const LoadPlan& plan) {
  Generator generator(client, requests, plan);
  return plan.rate > 0 ? generator.RunPaced() : generator.RunClosed();
}

}  // namespace kgserve
