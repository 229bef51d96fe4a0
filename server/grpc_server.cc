#include "server/grpc_server.h"

#include <grpc/grpc_security.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>

#include <mutex>
#include <set>

#include "core/base/status.h"
#include "kgserve/v1/link_prediction.grpc.pb.h"
#include "kgserve/wire/shard.grpc.pb.h"
#include "server/messages.h"

namespace kgserve {
namespace {

using Context = grpc::CallbackServerContext;
using grpc::ByteBuffer;

// For requests that are still arriving, unless bulk calls may have more. Beyond it, gRPC cuts off
// the calls that hold the most.
constexpr int64_t kBufferedBytes = int64_t{4} * kMaxRequestBytes;
// Reflection takes a thread for each stream, and needs no credentials.
constexpr int kMostReflectionThreads = 16;
constexpr int kKeepAliveMilliseconds = 60'000;

grpc::Status ToGrpc(const absl::Status& status) {
  // The two libraries number their codes alike.
  return {static_cast<grpc::StatusCode>(status.raw_code()), std::string{MessageOf(status)}};
}

// The reply lives for as long as gRPC needs its bytes.
ByteBuffer BufferOf(Reply reply) {
  auto* kept = new Reply(std::move(reply));
  const grpc::Slice slice(
      kept->bytes.data(), kept->bytes.size(), [](void* done) { delete static_cast<Reply*>(done); },
      kept);
  return {&slice, 1};
}

class GrpcCaller : public Caller {
 public:
  explicit GrpcCaller(const Context& context) : context_(context) {}

  absl::Status Interest() const override {
    if (std::chrono::system_clock::now() >= context_.deadline())
      return absl::DeadlineExceededError("the deadline passed");
    return context_.IsCancelled() ? absl::CancelledError("the caller left") : absl::OkStatus();
  }
  Deadline deadline() const override { return context_.deadline(); }

 private:
  const Context& context_;
};

class UnaryCaller : public GrpcCaller {
 public:
  UnaryCaller(const Context& context, grpc::ServerUnaryReactor& reactor, ByteBuffer& response)
      : GrpcCaller(context), reactor_(reactor), response_(response) {}

  void Send(Reply /*reply*/, std::function<void()> /*sent*/) override { std::terminate(); }

  void End(absl::StatusOr<Reply> outcome) override {
    if (!outcome.ok()) return reactor_.Finish(ToGrpc(outcome.status()));
    BufferOf(*std::move(outcome)).Swap(&response_);
    reactor_.Finish(grpc::Status::OK);
  }

 private:
  grpc::ServerUnaryReactor& reactor_;
  ByteBuffer& response_;
};

class Stream : public grpc::ServerWriteReactor<ByteBuffer> {
 public:
  void Write(Reply reply, std::function<void()> sent) {
    message_ = BufferOf(std::move(reply));
    sent_ = std::move(sent);
    StartWrite(&message_);
  }
  bool broken() const { return broken_; }

  void OnWriteDone(bool ok) override {
    broken_ = !ok;
    std::exchange(sent_, nullptr)();
  }
  void OnDone() override { delete this; }

 private:
  ByteBuffer message_;
  std::function<void()> sent_;
  bool broken_ = false;
};

class StreamCaller : public GrpcCaller {
 public:
  StreamCaller(const Context& context, Stream& stream) : GrpcCaller(context), stream_(stream) {}

  absl::Status Interest() const override {
    return stream_.broken() ? absl::CancelledError("the caller left") : GrpcCaller::Interest();
  }
  void Send(Reply reply, std::function<void()> sent) override {
    stream_.Write(std::move(reply), std::move(sent));
  }
  void End(absl::StatusOr<Reply> outcome) override { stream_.Finish(ToGrpc(outcome.status())); }

 private:
  Stream& stream_;
};

Credentials CredentialsOf(const Context& context, const Guard& guard) {
  Credentials credentials;
  if (!guard.authenticates()) return credentials;
  credentials.certified =
      guard.wants_certificate() &&
      !context.auth_context()->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty();
  // A router shows two tokens, of which one will do.
  auto [shown, end] = context.client_metadata().equal_range("authorization");
  for (int tried = 0; shown != end && tried < 2; ++shown, ++tried) {
    if (tried > 0 && guard.Check(credentials).ok()) break;
    credentials.authorization = {shown->second.data(), shown->second.size()};
  }
  return credentials;
}

void PassOn(Service& service, std::string_view name, const Context& context,
            const ByteBuffer& request, std::unique_ptr<Caller> caller) {
  const Method& method = *FindMethod(name);
  if (absl::Status status = service.Screen(method, CredentialsOf(context, service.guard()));
      !status.ok())
    return caller->End(status);
  grpc::Slice bytes;
  if (!request.DumpToSingleSlice(&bytes).ok())
    return caller->End(InvalidArgument("the call has no request"));
  service.Start(method, {reinterpret_cast<const char*>(bytes.begin()), bytes.size()},
                std::move(caller));
}

// Methods that take bytes, so that nothing is parsed before it is checked.
using Api = v1::LinkPrediction;
using RawApi = Api::WithRawCallbackMethod_Predict<Api::WithRawCallbackMethod_BatchPredict<
    Api::WithRawCallbackMethod_Score<Api::WithRawCallbackMethod_Discover<
        Api::WithRawCallbackMethod_Similar<Api::WithRawCallbackMethod_GetEmbeddings<
            Api::WithRawCallbackMethod_Lookup<Api::WithRawCallbackMethod_ListModels<
                Api::WithRawCallbackMethod_Explain<Api::Service>>>>>>>>>;

#define KG_UNARY(name)                                                        \
  grpc::ServerUnaryReactor* name(Context* context, const ByteBuffer* request, \
                                 ByteBuffer* response) override {             \
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();            \
    PassOn(service_, #name, *context, *request,                               \
           std::make_unique<UnaryCaller>(*context, *reactor, *response));     \
    return reactor;                                                           \
  }

class Adapter : public RawApi {
 public:
  explicit Adapter(kgserve::Service& service) : service_(service) {}

  KG_UNARY(Predict)
  KG_UNARY(BatchPredict)
  KG_UNARY(Score)
  KG_UNARY(Explain)
  KG_UNARY(Similar)
  KG_UNARY(GetEmbeddings)
  KG_UNARY(Lookup)
  KG_UNARY(ListModels)

  grpc::ServerWriteReactor<ByteBuffer>* Discover(Context* context,
                                                 const ByteBuffer* request) override {
    auto* stream = new Stream;
    PassOn(service_, "Discover", *context, *request,
           std::make_unique<StreamCaller>(*context, *stream));
    return stream;
  }

 private:
  kgserve::Service& service_;
};

using ShardApi = wire::Shard;
using RawShardApi =
    ShardApi::WithRawCallbackMethod_ListParts<ShardApi::WithRawCallbackMethod_ReadFile<
        ShardApi::WithRawCallbackMethod_Ask<ShardApi::Service>>>;

class ShardAdapter : public RawShardApi {
 public:
  explicit ShardAdapter(kgserve::Service& service) : service_(service) {}

  KG_UNARY(ListParts)
  KG_UNARY(ReadFile)
  KG_UNARY(Ask)

 private:
  kgserve::Service& service_;
};

#undef KG_UNARY

// Asks the guard for its keys at each handshake. gRPC's own file watcher would not do: it takes a
// certificate without its key, and then fails every handshake.
class RotatingCredentials : public grpc::ServerCredentials {
 public:
  explicit RotatingCredentials(const Guard& guard) : guard_(guard) {}

  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*none*/) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    // A client without a certificate may connect, for health checks. The guard refuses its calls.
    grpc_server_credentials* credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            guard_.wants_certificate() ? GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY
                                       : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
            [](void* self, grpc_ssl_server_certificate_config** config) {
              return static_cast<RotatingCredentials*>(self)->Fetch(*config);
            },
            this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  grpc_ssl_certificate_config_reload_status Fetch(grpc_ssl_server_certificate_config*& config) {
    const std::lock_guard lock(mutex_);
    if (const auto earlier = std::exchange(keys_, guard_.keys()); earlier == keys_)
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    const grpc_ssl_pem_key_cert_pair pair = {keys_->key.c_str(), keys_->certificate.c_str()};
    // gRPC aborts without an authority, even where it asks for no certificate.
    const std::string& authority =
        guard_.wants_certificate() ? keys_->client_authority : keys_->certificate;
    config = grpc_ssl_server_certificate_config_create(authority.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const Guard& guard_;
  std::mutex mutex_;
  std::shared_ptr<const TlsKeys> keys_;
};

class Running : public GrpcServer {
 public:
  explicit Running(Service& service) : adapter_(service) {
    if (service.shard()) shard_adapter_.emplace(service);
  }
  ~Running() override { Running::Stop(Service::Clock::now()); }

  absl::Status Listen(Endpoint endpoint, const Service& service, double max_connection_seconds) {
    const Guard& guard = service.guard();
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    credentials_ = guard.encrypts() ? std::make_shared<RotatingCredentials>(guard)
                                    : grpc::InsecureServerCredentials();
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(endpoint.Numeric(), credentials_, &port);
    // Otherwise a second server would silently share the port, and take some of the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    // Frees the places of a peer that vanished.
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepAliveMilliseconds);
    // Routers ping often, to find a shard that hangs.
    if (service.shard()) builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
    if (max_connection_seconds > 0)
      builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                                 static_cast<int>(1000 * max_connection_seconds));
    // Each costs time on every call. The service checks deadlines itself, and compresses nothing.
    for (const char* unused : {GRPC_ARG_ENABLE_DEADLINE_CHECKS, GRPC_ARG_ENABLE_CHANNELZ,
                               GRPC_ARG_ENABLE_PER_MESSAGE_COMPRESSION})
      builder.AddChannelArgument(unused, 0);
    builder.SetResourceQuota(grpc::ResourceQuota()
                                 .Resize(std::max(kBufferedBytes, service.limits().bulk_bytes))
                                 .SetMaxThreads(kMostReflectionThreads));
    Build(builder);
    if (server_ == nullptr) return endpoint.Taken();
    server_->GetHealthCheckService()->SetServingStatus(Api::service_full_name(), true);
    endpoint.port = port;
    address_ = endpoint.Named();
    return absl::OkStatus();
  }

  void Build(grpc::ServerBuilder& builder) {
    grpc::EnableDefaultHealthCheckService(true);
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    builder.RegisterService(&adapter_);
    if (shard_adapter_) builder.RegisterService(&*shard_adapter_);
    server_ = builder.BuildAndStart();
  }

  std::shared_ptr<grpc::Channel> channel() override {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    return server_->InProcessChannel(arguments);
  }

  const std::string& address() const override { return address_; }

  void Announce(const ModelSet& models) override {
    if (!models.shard) return;
    std::set<std::string> names;
    for (const auto& [name, served] : models.models)
      names.insert(ShardHealthName(*models.shard, served.file().version));
    for (const auto& [name, served] : models.retired)
      names.insert(ShardHealthName(*models.shard, served.file().version));
    for (const std::set<std::string>* some : {&names, &announced_}) {
      for (const std::string& name : *some) {
        if (names.contains(name) != announced_.contains(name))
          server_->GetHealthCheckService()->SetServingStatus(name, names.contains(name));
      }
    }
    announced_ = std::move(names);
  }

  void FailHealthChecks() override { server_->GetHealthCheckService()->Shutdown(); }

  void Stop(Service::Clock::time_point deadline) override {
    if (server_ != nullptr)
      server_->Shutdown(std::chrono::system_clock::now() + (deadline - Service::Clock::now()));
  }

 private:
  Adapter adapter_;
  std::optional<ShardAdapter> shard_adapter_;
  std::set<std::string> announced_;
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
};

}  // namespace

std::unique_ptr<GrpcServer> GrpcServer::StartInProcess(Service& service) {
  auto server = std::make_unique<Running>(service);
  grpc::ServerBuilder builder;
  server->Build(builder);
  return server;
}

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(Endpoint endpoint, Service& service,
                                                              double max_connection_seconds) {
  auto server = std::make_unique<Running>(service);
  KG_RETURN_IF_ERROR(server->Listen(std::move(endpoint), service, max_connection_seconds));
  return server;
}

}  // namespace kgserve
