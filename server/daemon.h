#ifndef KGSERVE_SERVER_DAEMON_H_
#define KGSERVE_SERVER_DAEMON_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/base/resources.h"
#include "server/guard.h"
#include "server/service.h"
#include "server/shard_links.h"

namespace kgserve {

// The flags in main.cc say what each means. Times are in seconds.
struct DaemonOptions {
  std::vector<std::string> paths;
  bool wait = false;
  double poll = 2;
  int64_t memory_limit = INT64_MAX;

  std::optional<Part> shard;
  double keep_old = 30;
  ShardOptions shards;

  std::string listen = "127.0.0.1:50051";
  std::optional<std::string> http;
  std::vector<std::string> hosts;
  CredentialFiles credentials;
  bool insecure = false;

  int threads = AvailableCpus();
  QueueLimits queue;
  double max_connection_age = 300;
  double drain_delay = 0;
  double drain_timeout = 5;
};

// Serves until SIGTERM or SIGINT, and then drains. The process must have no other threads yet.
absl::Status RunDaemon(const DaemonOptions& options);

}  // namespace kgserve

#endif  // KGSERVE_SERVER_DAEMON_H_
