#include "server/shard_links.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/security/tls_certificate_provider.h>

#include <condition_variable>
#include <utility>

#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "fmt/format.h"
#include "kgserve/wire/shard.grpc.pb.h"
#include "server/endpoint.h"
#include "server/errand.h"
#include "server/model_part.h"

namespace kgserve {
namespace {

using Clock = std::chrono::system_clock;
using Stub = wire::Shard::Stub;

constexpr std::chrono::milliseconds kBetweenChecks(10);
constexpr std::chrono::milliseconds kBetweenReminders(500);
constexpr unsigned kSecondsBetweenKeyReads = 1;

// A server that is shutting down cancels the calls that cross its notice on the wire.
constexpr const char* kServiceConfig = R"({{
  "loadBalancingConfig": [{{"round_robin": {{}}}}],
  "healthCheckConfig": {{"serviceName": "{}"}},
  "methodConfig": [{{"name": [{{"service": "kgserve.wire.Shard"}}], "retryPolicy": {{
    "maxAttempts": 5, "initialBackoff": "0.02s", "maxBackoff": "1s", "backoffMultiplier": 3,
    "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"]}}}}]}})";

std::vector<std::string> ReplicasOf(const std::string& address) {
  return absl::StrSplit(address, '+');
}

std::string TargetOf(const std::string& address) {
  const std::vector<std::string> replicas = ReplicasOf(address);
  if (replicas.size() == 1) return "dns:///" + address;
  return fmt::format("{}:{}", address[0] == '[' ? "ipv6" : "ipv4", fmt::join(replicas, ","));
}

absl::Status CheckAddress(const std::string& address, bool must_be_local) {
  const std::vector<std::string> replicas = ReplicasOf(address);
  if (replicas.size() == 1 && !must_be_local) return absl::OkStatus();
  for (const std::string& replica : replicas) {
    const absl::StatusOr<Endpoint> endpoint = Endpoint::Resolve(replica);
    if (must_be_local && !(endpoint.ok() && endpoint->loopback)) {
      return InvalidArgument(
          "{} is not a HOST:PORT on this machine, and the graph would cross the network in the "
          "clear. Give --shard-ca, or --insecure",
          replica);
    }
    if (replicas.size() > 1 && !(endpoint.ok() && endpoint->Numeric() == replica))
      return InvalidArgument("replicas that are joined by + must each be IP:PORT, unlike {}",
                             replica);
  }
  return absl::OkStatus();
}

std::shared_ptr<grpc::ChannelCredentials> CredentialsFor(const ShardOptions& options,
                                                         const CredentialFiles& own) {
  namespace tls = grpc::experimental;
  if (options.authority.empty()) return grpc::InsecureChannelCredentials();
  tls::TlsChannelCredentialsOptions settings;
  settings.set_certificate_provider(std::make_shared<tls::FileWatcherCertificateProvider>(
      own.key, own.certificate, options.authority, kSecondsBetweenKeyReads));
  settings.watch_root_certs();
  if (!own.certificate.empty()) settings.watch_identity_key_cert_pairs();
  return tls::TlsCredentials(settings);
}

std::shared_ptr<grpc::Channel> Connect(const ShardAccess& access, const std::string& address,
                                       const std::string& health_name) {
  grpc::ChannelArguments arguments;
  arguments.SetServiceConfigJSON(fmt::format(kServiceConfig, health_name));
  arguments.SetMaxReceiveMessageSize(-1);
  for (const auto& [key, value] :
       {std::pair(GRPC_ARG_PER_RPC_RETRY_BUFFER_SIZE, 65 << 20),
        {GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100},
        {GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000},
        // A replica that comes back may have another address.
        {GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000},
        // One that hangs loses its connection, and its calls are retried on another.
        {GRPC_ARG_KEEPALIVE_TIME_MS, 1000},
        {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 3000},
        {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
        {GRPC_ARG_ENABLE_HTTP_PROXY, 0},
        {GRPC_ARG_ENABLE_CHANNELZ, 0},
        {GRPC_ARG_HTTP2_BDP_PROBE, 0},
        {GRPC_ARG_ENABLE_PER_MESSAGE_COMPRESSION, 0}})
    arguments.SetInt(key, value);
  if (!access.options().name.empty()) arguments.SetSslTargetNameOverride(access.options().name);
  return grpc::CreateCustomChannel(TargetOf(address), access.credentials(), arguments);
}

}  // namespace

ShardAccess::ShardAccess(ShardOptions options, CredentialFiles own, bool insecure)
    : options_(std::move(options)),
      own_(std::move(own)),
      insecure_(insecure),
      credentials_(CredentialsFor(options_, own_)) {
  tokens_.Set(std::make_shared<std::vector<std::string>>());
}

absl::Status ShardAccess::Check() const {
  for (const std::string& address : options_.addresses) {
    KG_RETURN_IF_ERROR(CheckAddress(address, options_.authority.empty() && !insecure_));
    if (ReplicasOf(address).size() > 1 && !options_.authority.empty() && options_.name.empty())
      return InvalidArgument(
          "replicas that are joined by + need --shard-name, a name that all their certificates "
          "have");
  }
  return absl::OkStatus();
}

// Shards read their copies of the file at other moments. So while it changes, by a token that is
// added at one end or removed from the other, they know at least one of these two.
void ShardAccess::RefreshTokens() {
  if (own_.tokens.empty()) return;
  const absl::StatusOr<std::vector<std::string>> all = ReadTokens(own_.tokens);
  if (all.ok() && !all->empty())
    tokens_.Set(std::make_shared<std::vector<std::string>>(std::vector{all->front(), all->back()}));
}

struct ShardLinks::Link {
  std::string address;
  std::unique_ptr<Stub> stub;
};

ShardLinks::ShardLinks(const ShardAccess& access, const std::vector<std::string>& addresses,
                       std::string version)
    : access_(access), version_(std::move(version)) {
  for (Part part = {0, static_cast<int>(addresses.size())}; part.index < part.count; ++part.index) {
    const std::string& address = addresses[part.index];
    const std::string health_name = version_.empty() ? "" : ShardHealthName(part, version_);
    links_.push_back({address, wire::Shard::NewStub(Connect(access, address, health_name))});
  }
  if (!version_.empty())
    reminder_ = std::jthread([this](const std::stop_token& stop) { Remind(stop); });
}

ShardLinks::~ShardLinks() = default;

template <typename Response, typename Request, typename Method>
absl::StatusOr<std::vector<Response>> ShardLinks::CallEach(
    Method method, const std::vector<const Request*>& requests, Failure failure) const {
  struct Call {
    grpc::ClientContext context;
    grpc::Status status;
  };
  KG_ASSIGN_OR_RETURN(const Deadline wanted, Errand::WantedUntil());
  const std::chrono::duration<double> timeout(access_.options().timeout);
  const Deadline deadline =
      std::min(wanted, Clock::now() + std::chrono::ceil<Clock::duration>(timeout));
  const auto tokens = access_.tokens();

  grpc::CompletionQueue queue;
  std::vector<Response> responses(links_.size());
  std::vector<Call> calls(links_.size());
  int open = 0;
  for (size_t i = 0; i < links_.size(); ++i) {
    if (requests[i] == nullptr) continue;
    calls[i].context.set_deadline(deadline);
    for (const std::string& token : *tokens)
      calls[i].context.AddMetadata("authorization", "Bearer " + token);
    std::invoke(method, *links_[i].stub, &calls[i].context, *requests[i], &queue)
        ->Finish(&responses[i], &calls[i].status, &calls[i]);
    ++open;
  }

  absl::Status outcome;
  while (open > 0) {
    void* tag = nullptr;
    bool ok = false;
    const bool ended = queue.AsyncNext(&tag, &ok, Clock::now() + kBetweenChecks) ==
                       grpc::CompletionQueue::GOT_EVENT;
    open -= ended ? 1 : 0;
    const auto* call = static_cast<const Call*>(tag);
    if (!outcome.ok() || failure == Failure::kTolerated || (ended && call->status.ok())) continue;
    outcome = Errand::WantedUntil().status();
    if (ended && call->status.error_code() == grpc::UNIMPLEMENTED)
      outcome.Update(InvalidArgument("{} is no shard: start it with --shard I/N",
                                     links_[call - calls.data()].address));
    if (ended) {
      outcome.Update({static_cast<absl::StatusCode>(call->status.error_code()),
                      fmt::format("the shard at {}: {}", links_[call - calls.data()].address,
                                  call->status.error_message())});
    }
    if (outcome.ok()) continue;
    for (Call& other : calls) other.context.TryCancel();
  }
  KG_RETURN_IF_ERROR(outcome);
  return responses;
}

absl::StatusOr<std::vector<wire::ListPartsResponse>> ShardLinks::ListParts(Failure failure) const {
  wire::ListPartsRequest request;
  request.set_in_use(version_);
  return CallEach<wire::ListPartsResponse>(
      &Stub::AsyncListParts, std::vector(links_.size(), &std::as_const(request)), failure);
}

// Any shard would do, unless its file has been overwritten in place. The checksums would tell.
absl::Status ShardLinks::ReadFile(uint64_t offset, std::span<std::byte> out) const {
  wire::ReadFileRequest request;
  request.set_version(version_);
  request.set_offset(offset);
  request.set_size(static_cast<int>(out.size()));
  std::vector<const wire::ReadFileRequest*> requests(links_.size());
  requests[0] = &request;
  KG_ASSIGN_OR_RETURN(const auto responses,
                      CallEach<wire::ReadFileResponse>(&Stub::AsyncReadFile, requests));
  const std::string& content = responses[0].content();
  if (content.size() != out.size()) return DataLoss("the file is truncated");
  std::ranges::copy(std::as_bytes(std::span(content)), out.begin());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<wire::AskResponse>> ShardLinks::Ask(
    std::span<wire::AskRequest> requests) const {
  std::vector<const wire::AskRequest*> sent;
  for (wire::AskRequest& request : requests) {
    request.set_version(version_);
    sent.push_back(request.tasks().empty() ? nullptr : &request);
  }
  auto responses = CallEach<wire::AskResponse>(&Stub::AsyncAsk, sent);
  if (responses.ok()) return responses;
  KG_RETURN_IF_ERROR(Errand::WantedUntil().status());
  return absl::UnavailableError(responses.status().message());
}

void ShardLinks::Remind(const std::stop_token& stop) const {
  std::mutex mutex;
  std::condition_variable_any never;
  for (std::unique_lock lock(mutex); !stop.stop_requested();) {
    const Deadline next = Clock::now() + kBetweenReminders;
    const auto until_next = [&]() -> absl::StatusOr<Deadline> { return next; };
    const Errand errand(until_next);
    ListParts(Failure::kTolerated).IgnoreError();
    never.wait_until(lock, stop, next, [] { return false; });
  }
}

}  // namespace kgserve
