#include "server/daemon.h"

#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <cmath>
#include <csignal>

#include "cli/grpc_speed.h"
#include "core/base/status.h"
#include "server/grpc_server.h"
#include "server/http_api.h"
#include "server/model_store.h"
#include "server/router.h"
#include "server/watcher.h"

namespace kgserve {
namespace {

using Clock = Service::Clock;

constexpr int kMostKeptBytes = 4 << 20;
constexpr double kLongWait = 3600;
constexpr double kBetweenTries = 0.2;
// After the deadline of a drain, for the last refusals to be sent.
constexpr double kLastWords = 1;

Clock::time_point In(double seconds) {
  return Clock::now() + std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(seconds));
}

class Signals {
 public:
  enum class Event { kTimeout, kReload, kStop };

  // Blocks them before any thread starts, so that all inherit the mask and only Await sees them.
  Signals() {
    std::signal(SIGPIPE, SIG_IGN);
    sigemptyset(&handled_);
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&handled_, signal);
    pthread_sigmask(SIG_BLOCK, &handled_, nullptr);
  }

  Event Await(double seconds) const {
    const timespec time = {static_cast<time_t>(seconds),
                           static_cast<int64_t>(1e9 * std::fmod(seconds, 1))};
    const int signal = sigtimedwait(&handled_, nullptr, &time);
    if (signal < 0) return Event::kTimeout;
    return signal == SIGHUP ? Event::kReload : Event::kStop;
  }

 private:
  sigset_t handled_ = {};
};

// Each connection takes a descriptor, and the usual soft limit is 1,024.
void AllowManyConnections() {
  rlimit descriptors = {};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
}

class Daemon {
 public:
  explicit Daemon(const DaemonOptions& options)
      : options_(options),
        pool_(options.threads, ThreadPool::Driver::kTasks),
        guard_(options.credentials),
        store_(MakeSource()),
        service_(*store_, guard_, pool_, options.queue) {}

  absl::Status Run() {
    KG_ASSIGN_OR_RETURN(const Endpoint endpoint, SafeEndpoint(options_.listen));
    KG_RETURN_IF_ERROR(guard_.Refresh());
    if (shards_) KG_RETURN_IF_ERROR(shards_->Check());
    // The probes answer while the models load. gRPC's port opens only after that, so that a client
    // that balances over replicas sends nothing here before.
    if (options_.http) {
      KG_ASSIGN_OR_RETURN(const Endpoint http, SafeEndpoint(*options_.http));
      KG_RETURN_IF_ERROR(http_.emplace(service_, options_.hosts).Listen(http));
      spdlog::info("HTTP on {}", http_->server().url());
    }
    for (absl::Status loaded; !(loaded = store_->Refresh(ModelSource::Cause::kRequest)).ok();) {
      // A router may start before its shards do.
      const bool early =
          shards_ && (absl::IsUnavailable(loaded) || absl::IsDeadlineExceeded(loaded));
      if (!options_.wait && !early) return loaded;
      if (Await(early ? kBetweenTries : options_.poll) == Signals::Event::kStop)
        return absl::OkStatus();
    }
    service_.Open();
    KG_ASSIGN_OR_RETURN(grpc_, GrpcServer::Start(endpoint, service_, options_.max_connection_age));
    const auto announce = [&] { grpc_->Announce(*store_->current()); };
    announce();
    // On standard output, where a script can learn the ports and that the server is ready.
    fmt::print("listening on {}\n", grpc_->address());
    if (http_) fmt::print("browse {}\n", http_->server().url());
    std::fflush(stdout);

    Watcher watcher(*store_,
                    {.poll_seconds = options_.poll, .gives_way = !shards_, .after = announce});
    for (Signals::Event event; (event = Await(options_.poll)) != Signals::Event::kStop;) {
      if (event == Signals::Event::kReload) watcher.RequestRefresh();
    }
    Drain();
    if (watcher.at_work()) std::quick_exit(0);
    return absl::OkStatus();
  }

 private:
  std::unique_ptr<ModelSource> MakeSource() {
    if (options_.shards.addresses.empty())
      return std::make_unique<ModelStore>(options_.paths, pool_, options_.memory_limit,
                                          options_.shard, options_.keep_old);
    shards_.emplace(options_.shards, options_.credentials, options_.insecure).RefreshTokens();
    return std::make_unique<Router>(*shards_, options_.memory_limit);
  }

  absl::StatusOr<Endpoint> SafeEndpoint(const std::string& address) const {
    KG_ASSIGN_OR_RETURN(Endpoint endpoint, Endpoint::Resolve(address));
    if (endpoint.loopback || options_.insecure || (guard_.encrypts() && guard_.authenticates()))
      return endpoint;
    return InvalidArgument(
        "whoever can reach {} could read the whole graph. Give --tls-cert and --tls-key, with "
        "--tokens or --tls-client-ca; or --insecure",
        address);
  }

  // Keys and tokens are read here, so that a slow model does not hold up their rotation.
  Signals::Event Await(double seconds) {
    const Signals::Event event = signals_.Await(seconds > 0 ? seconds : kLongWait);
    if (event == Signals::Event::kTimeout && seconds == 0) return event;
    if (shards_) shards_->RefreshTokens();
    const absl::Status earlier = std::exchange(credentials_, guard_.Refresh());
    if (!credentials_.ok() && credentials_ != earlier)
      spdlog::error("not loaded: {}", MessageOf(credentials_));
    return event;
  }

  void Drain() {
    spdlog::info("stopping");
    grpc_->FailHealthChecks();
    service_.Drain(Clock::time_point::max());
    // Balancers take a while to notice. A second signal cuts the wait short.
    for (const Stopwatch clock; clock.Seconds() < options_.drain_delay;) {
      if (signals_.Await(std::max(0.0, options_.drain_delay - clock.Seconds())) ==
          Signals::Event::kStop)
        break;
    }
    service_.Drain(In(options_.drain_timeout));
    const Clock::time_point last = In(options_.drain_timeout + kLastWords);
    if (http_) http_->server().Close();
    grpc_->Stop(last);
    if (http_) http_->server().Stop(last);
  }

  const DaemonOptions& options_;
  const Signals signals_;
  ThreadPool pool_;
  Guard guard_;
  absl::Status credentials_;
  std::optional<ShardAccess> shards_;
  const std::unique_ptr<ModelSource> store_;
  Service service_;
  std::optional<HttpApi> http_;
  std::unique_ptr<GrpcServer> grpc_;
};

}  // namespace

absl::Status RunDaemon(const DaemonOptions& options) {
  AllowManyConnections();
  // By default these grow with what is freed, and the tables of old versions would stay resident.
  for (const int threshold : {M_MMAP_THRESHOLD, M_TRIM_THRESHOLD})
    mallopt(threshold, kMostKeptBytes);
  SpeedUpGrpc();
  return Daemon(options).Run();
}

}  // namespace kgserve
