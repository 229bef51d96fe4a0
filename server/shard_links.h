// A router's connections to its shards. gRPC finds each shard's replicas, watches their health,
// balances over them and retries; nothing here keeps a list of who is up.

#ifndef KGSERVE_SERVER_SHARD_LINKS_H_
#define KGSERVE_SERVER_SHARD_LINKS_H_

#include <memory>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/shared_value.h"
#include "kgserve/wire/shard.pb.h"
#include "server/guard.h"

namespace grpc {
class ChannelCredentials;
}  // namespace grpc

namespace kgserve {

// The flags in main.cc say what each means.
struct ShardOptions {
  std::vector<std::string> addresses;
  std::string authority;
  std::string name;
  double timeout = 10;
};

// How a router proves itself to its shards, and they to it. Thread-safe, but for RefreshTokens.
class ShardAccess {
 public:
  // The router shows its `own` certificate and tokens. `insecure` allows plain text beyond
  // loopback.
  ShardAccess(ShardOptions options, CredentialFiles own, bool insecure);

  absl::Status Check() const;
  // The guard reports a file that cannot be used.
  void RefreshTokens();

  const ShardOptions& options() const { return options_; }
  const std::shared_ptr<grpc::ChannelCredentials>& credentials() const { return credentials_; }
  std::shared_ptr<const std::vector<std::string>> tokens() const { return tokens_.Get(); }

 private:
  const ShardOptions options_;
  const CredentialFiles own_;
  const bool insecure_;
  std::shared_ptr<grpc::ChannelCredentials> credentials_;
  SharedValue<std::vector<std::string>> tokens_;
};

// Calls end with the thread's Errand, or after the options' timeout. Thread-safe.
class ShardLinks {
 public:
  // Of one shard. The answer of one whose failure is tolerated is empty.
  enum class Failure { kEndsAll, kTolerated };

  // With a `version`, address i must be shard i's. Then only the replicas that hold the version are
  // called, and they are reminded to keep it. `access` must outlive the links.
  ShardLinks(const ShardAccess& access, const std::vector<std::string>& addresses,
             std::string version = {});
  ~ShardLinks();

  // An answer from each address, in order.
  absl::StatusOr<std::vector<wire::ListPartsResponse>> ListParts(
      Failure failure = Failure::kEndsAll) const;
  absl::Status ReadFile(uint64_t offset, std::span<std::byte> out) const;
  // As ShardedScorer::Transport. Any failure of a shard's is UNAVAILABLE.
  absl::StatusOr<std::vector<wire::AskResponse>> Ask(std::span<wire::AskRequest> requests) const;

 private:
  struct Link;

  // Calls each address that has a request, at once.
  template <typename Response, typename Request, typename Method>
  absl::StatusOr<std::vector<Response>> CallEach(Method method,
                                                 const std::vector<const Request*>& requests,
                                                 Failure failure = Failure::kEndsAll) const;
  void Remind(const std::stop_token& stop) const;

  const ShardAccess& access_;
  const std::string version_;
  std::vector<Link> links_;
  std::jthread reminder_;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_SHARD_LINKS_H_
