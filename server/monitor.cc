#include "server/monitor.h"

#include <prometheus/gauge.h>
#include <prometheus/text_serializer.h>

#include <chrono>

#include "core/base/resources.h"
#include "core/base/text.h"

namespace kgserve {
namespace {

using Buckets = prometheus::Histogram::BucketBoundaries;

void AddModels(const ModelSet& set, prometheus::Registry& registry) {
  const auto gauge = [&](const char* name, const char* help) -> auto& {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  };
  auto& versions = gauge("kgserve_model_info", "The version of each model being served.");
  auto& ages = gauge("kgserve_model_age_seconds", "Since each model's file was written.");
  auto& failing =
      gauge("kgserve_model_failing", "Whether a model's file cannot be served as it now is.");
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  for (const auto& [name, served] : set.models) {
    const prometheus::Labels model = {{"model", Printable(name)}};
    versions.Add({*model.begin(), {"version", served.file().version}}).Set(1);
    ages.Add(model).Set(now.count() - served.written_at);
    failing.Add(model);
  }
  for (const ModelSet::Failure& failure : set.failures)
    failing.Add({{"model", Printable(failure.model)}}).Set(1);

  const auto count = [&](const char* name, const char* help, int64_t value) {
    prometheus::BuildCounter().Name(name).Help(help).Register(registry).Add({}).Increment(
        static_cast<double>(value));
  };
  count("kgserve_reloads_total", "Versions loaded, the first included.", set.loads);
  count("kgserve_reload_failures_total", "Files and folders that could not be served.",
        set.failed_loads);
}

}  // namespace

Monitor::Monitor(bool shard)
    : calls_(prometheus::BuildCounter()
                 .Name("kgserve_calls_total")
                 .Help("Calls that have ended, over gRPC and HTTP.")
                 .Register(registry_)),
      batches_(prometheus::BuildHistogram()
                   .Name("kgserve_batch_size")
                   .Help("Predict calls that shared a pass.")
                   .Register(registry_)
                   .Add({}, Buckets{1, 2, 4, 8, 16, 32, 64, 128, 256})) {
  auto& queue = prometheus::BuildHistogram()
                    .Name("kgserve_queue_seconds")
                    .Help("The time that a call waited for a worker.")
                    .Register(registry_);
  auto& compute = prometheus::BuildHistogram()
                      .Name("kgserve_compute_seconds")
                      .Help("The time that a call, or its batch, was worked on.")
                      .Register(registry_);
  const Buckets seconds = {1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30};
  for (const Method& method : Methods()) {
    if (method.trait == Method::Trait::kOfShard && !shard) break;  // Those come last.
    const prometheus::Labels labels = {{"method", std::string(method.name)}};
    methods_.push_back({Calls(method, absl::StatusCode::kOk),
                        Calls(method, absl::StatusCode::kUnavailable), queue.Add(labels, seconds),
                        compute.Add(labels, seconds)});
  }
}

prometheus::Counter& Monitor::Calls(const Method& method, absl::StatusCode code) {
  return calls_.Add(
      {{"method", std::string(method.name)}, {"code", absl::StatusCodeToString(code)}});
}

void Monitor::Ended(const Method& method, absl::StatusCode code) {
  // The two codes of a busy server are at hand.
  if (code == absl::StatusCode::kOk) return Of(method).answered.Increment();
  if (code == absl::StatusCode::kUnavailable) return Of(method).refused.Increment();
  Calls(method, code).Increment();
}

void Monitor::Worked(const Method& method, double queue_seconds, double compute_seconds) {
  Of(method).queue.Observe(queue_seconds);
  Of(method).compute.Observe(compute_seconds);
}

void Monitor::Batched(size_t calls) { batches_.Observe(static_cast<double>(calls)); }

std::string Monitor::Report(const State& state) const {
  prometheus::Registry present;
  AddModels(state.models, present);
  const auto show = [&](const char* name, const char* help, int64_t value,
                        const prometheus::Labels& labels = {}) {
    prometheus::BuildGauge().Name(name).Help(help).Register(present).Add(labels).Set(
        static_cast<double>(value));
  };
  show("kgserve_ready", "Whether /readyz passes.", state.ready ? 1 : 0);
  show("kgserve_credentials_failing", "Whether a file of keys or tokens cannot be used.",
       state.credentials_stale ? 1 : 0);
  for (const auto& [kind, calls] :
       {std::pair("light", state.light_calls), {"bulk", state.bulk_calls}})
    show("kgserve_open_calls", "Calls that are waiting, running or being sent.", calls,
         {{"kind", kind}});
  show("process_resident_memory_bytes", "Resident memory.", ResidentBytes());
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(registry_.Collect()) + serializer.Serialize(present.Collect());
}

}  // namespace kgserve
