#ifndef KGSERVE_CLIENT_PIPELINE_H_
#define KGSERVE_CLIENT_PIPELINE_H_

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <deque>
#include <functional>
#include <future>
#include <utility>

#include "client/output.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {

// Prints the outputs of one command.
class Printer {
 public:
  absl::Status Print(const Output& output) {
    const std::string text =
        std::exchange(started_, true) ? output.body : output.header + output.body;
    failures_ += output.failures;
    if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
      return absl::OkStatus();
    return absl::ErrnoToStatus(errno, "cannot write the output");
  }

  absl::Status Finish() const {
    if (failures_ == 0) return absl::OkStatus();
    return InvalidArgument("{} of the inputs failed; the output has each one's error in its place",
                           WithCommas(failures_));
  }

 private:
  bool started_ = false;
  int64_t failures_ = 0;
};

// Gathers items into batches, keeps a few in flight, and prints their outputs in order. Batches
// grow while they are quick, so the server is kept busy whatever its model, and no call runs out of
// time.
template <typename Request>
class Pipeline {
 public:
  // Takes a batch and the number of its first item. It is called on several threads at once.
  using Send = std::function<absl::StatusOr<Output>(const Request&, int64_t)>;

  Pipeline(Request empty, int most, Send send)
      : empty_(std::move(empty)), most_(most), send_(std::move(send)) {}

  // `add` puts one item into the batch, and returns its size in bytes.
  absl::Status Add(absl::FunctionRef<size_t(Request&)> add) {
    bytes_ += add(batch_);
    if (++added_ - sent_ < size_ && bytes_ < kMostBytes) return absl::OkStatus();
    Launch();
    return Drain(kInFlight - 1);
  }

  // Answers the items that were added, even if `reading` them then failed.
  absl::Status Finish(absl::Status reading) {
    if (added_ > sent_ && failure_.ok()) Launch();
    KG_RETURN_IF_ERROR(Drain(0));
    reading.Update(printer_.Finish());
    return reading;
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Result {
    absl::StatusOr<Output> output;
    Clock::duration time;
  };

  static constexpr size_t kInFlight = 4;
  static constexpr size_t kMostBytes = 16 << 20;

  void Launch() {
    flying_.push_back(std::async(std::launch::async,
                                 [this, batch = std::exchange(batch_, empty_), first = sent_ + 1] {
                                   const Clock::time_point start = Clock::now();
                                   return Result{send_(batch, first), Clock::now() - start};
                                 }));
    sent_ = added_;
    bytes_ = 0;
  }

  absl::Status Drain(size_t keep) {
    for (; flying_.size() > keep && failure_.ok(); flying_.pop_front()) {
      const auto [output, time] = flying_.front().get();
      failure_ = output.ok() ? printer_.Print(*output) : output.status();
      size_ =
          std::clamp(time < std::chrono::seconds(1) ? size_ + size_ / 2 + 1 : size_ / 2, 1, most_);
    }
    return failure_;
  }

  const Request empty_;
  const int most_;
  const Send send_;
  Request batch_ = empty_;
  int size_ = std::min(64, most_);
  size_t bytes_ = 0;
  int64_t added_ = 0;
  int64_t sent_ = 0;
  Printer printer_;
  absl::Status failure_;
  std::deque<std::future<Result>> flying_;
};

}  // namespace kgserve

#endif  // KGSERVE_CLIENT_PIPELINE_H_
