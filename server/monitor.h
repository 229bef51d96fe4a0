#ifndef KGSERVE_SERVER_MONITOR_H_
#define KGSERVE_SERVER_MONITOR_H_

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <string>
#include <vector>

#include "server/methods.h"

namespace kgserve {

// The Prometheus metrics; docs/operations.md lists them. No label comes from a request.
// Thread-safe.
class Monitor {
 public:
  struct State {
    const ModelSet& models;
    bool ready;
    bool credentials_stale;
    int64_t light_calls;
    int64_t bulk_calls;
  };

  explicit Monitor(bool shard);

  void Ended(const Method& method, absl::StatusCode code);
  void Worked(const Method& method, double queue_seconds, double compute_seconds);
  void Batched(size_t calls);

  std::string Report(const State& state) const;

 private:
  struct OfMethod {
    prometheus::Counter& answered;
    prometheus::Counter& refused;
    prometheus::Histogram& queue;
    prometheus::Histogram& compute;
  };

  prometheus::Counter& Calls(const Method& method, absl::StatusCode code);
  OfMethod& Of(const Method& method) { return methods_[&method - Methods().data()]; }

  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& calls_;
  prometheus::Histogram& batches_;
  std::vector<OfMethod> methods_;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_MONITOR_H_
