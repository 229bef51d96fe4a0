#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>

#include <charconv>
#include <chrono>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "kgserve/v1/link_prediction.grpc.pb.h"
#include "server/batcher.h"
#include "server/discover.h"
#include "server/handlers.h"

namespace kgserve {
namespace {

using Context = grpc::CallbackServerContext;
using Reactor = grpc::ServerUnaryReactor;

constexpr size_t kMaxSharedCalls = 256;
constexpr auto kShutdownGrace = std::chrono::seconds(5);

template <typename AnyReactor>
void Finish(AnyReactor& reactor, const absl::Status& status) {
  // The two libraries number their codes alike.
  reactor.Finish(
      {static_cast<grpc::StatusCode>(status.raw_code()), std::string{MessageOf(status)}});
}

// A call that expired or was cancelled while it waited costs no work.
bool FinishIfAbandoned(const Context& context, Reactor& reactor) {
  if (!context.IsCancelled()) return false;
  reactor.Finish(grpc::Status::CANCELLED);
  return true;
}

// Each step is a task of its own, so other calls get their turns, and a cancelled call soon ends.
class DiscoverReactor : public grpc::ServerWriteReactor<v1::DiscoverResponse> {
 public:
  DiscoverReactor(const ModelSet& models, const v1::DiscoverRequest& request,
                  const Context& context, ThreadPool& pool)
      : context_(context), pool_(pool) {
    pool.Schedule([this, &models, &request] {
      const absl::Status status = call_.Start(models, request);
      status.ok() ? Advance() : kgserve::Finish(*this, status);
    });
  }

  void OnWriteDone(bool ok) override { ok ? Continue() : Finish(grpc::Status::CANCELLED); }
  void OnDone() override { delete this; }

 private:
  void Continue() {
    pool_.Schedule([this] { Advance(); });
  }

  void Advance() {
    if (context_.IsCancelled()) return Finish(grpc::Status::CANCELLED);
    if (call_.Step()) return Continue();
    call_.Next(response_) ? StartWrite(&response_) : Finish(grpc::Status::OK);
  }

  const Context& context_;
  ThreadPool& pool_;
  DiscoverCall call_;
  v1::DiscoverResponse response_;
};

// gRPC's threads only queue the calls; the pool does the work.
class Service : public v1::LinkPrediction::CallbackService {
 public:
  Service(const ModelSet& models, ThreadPool& pool)
      : models_(models),
        pool_(pool),
        predicts_(pool, kMaxSharedCalls,
                  [&models](std::span<Waiting> batch) { Answer(models, batch); }) {}

  Reactor* Predict(Context* context, const v1::PredictRequest* request,
                   v1::PredictResponse* response) override {
    Reactor* reactor = context->DefaultReactor();
    predicts_.Add({{request, response}, context, reactor});
    return reactor;
  }
  Reactor* BatchPredict(Context* context, const v1::BatchPredictRequest* request,
                        v1::BatchPredictResponse* response) override {
    return Schedule(context, request, response);
  }
  Reactor* Score(Context* context, const v1::ScoreRequest* request,
                 v1::ScoreResponse* response) override {
    return Schedule(context, request, response);
  }
  grpc::ServerWriteReactor<v1::DiscoverResponse>* Discover(
      Context* context, const v1::DiscoverRequest* request) override {
    return new DiscoverReactor(models_, *request, *context, pool_);
  }
  Reactor* Similar(Context* context, const v1::SimilarRequest* request,
                   v1::SimilarResponse* response) override {
    return Schedule(context, request, response);
  }
  Reactor* GetEmbeddings(Context* context, const v1::GetEmbeddingsRequest* request,
                         v1::GetEmbeddingsResponse* response) override {
    return Schedule(context, request, response);
  }
  Reactor* Lookup(Context* context, const v1::LookupRequest* request,
                  v1::LookupResponse* response) override {
    return Schedule(context, request, response);
  }
  Reactor* ListModels(Context* context, const v1::ListModelsRequest* request,
                      v1::ListModelsResponse* response) override {
    return Schedule(context, request, response);
  }

 private:
  struct Waiting {
    PredictCall call;
    Context* context;
    Reactor* reactor;
  };

  static void Answer(const ModelSet& models, std::span<Waiting> batch) {
    std::vector<PredictCall> calls;
    std::vector<Reactor*> reactors;
    for (const auto& [call, context, reactor] : batch) {
      if (FinishIfAbandoned(*context, *reactor)) continue;
      calls.push_back(call);
      reactors.push_back(reactor);
    }
    HandlePredicts(models, calls);
    for (size_t i = 0; i < calls.size(); ++i) Finish(*reactors[i], calls[i].status);
  }

  template <typename Request, typename Response>
  Reactor* Schedule(Context* context, const Request* request, Response* response) {
    Reactor* reactor = context->DefaultReactor();
    pool_.Schedule([=, this] {
      if (!FinishIfAbandoned(*context, *reactor))
        Finish(*reactor, Handle(models_, *request, *response));
    });
    return reactor;
  }

  const ModelSet& models_;
  ThreadPool& pool_;
  Batcher<Waiting> predicts_;
};

class GrpcServer : public Server {
 public:
  GrpcServer(const ModelSet& models, ThreadPool& pool) : service_(models, pool) {}

  ~GrpcServer() override {
    if (server_ == nullptr) return;
    server_->GetHealthCheckService()->Shutdown();
    server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  }

  absl::Status Listen(const std::string& address) {
    // gRPC would take a missing port for 443, and wrap one that is too large.
    const size_t colon = address.rfind(':');
    const char* end = address.data() + address.size();
    uint16_t wanted = 0;
    const auto parsed = std::from_chars(&address[colon + 1], end, wanted);
    if (colon == std::string::npos || parsed.ec != std::errc() || parsed.ptr != end) {
      return InvalidArgument("cannot listen on {}: want HOST:PORT", Quoted(address));
    }

    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
    // Otherwise a second server would silently share the port, and take some of the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    Build(builder);
    if (server_ == nullptr) {
      return absl::UnavailableError(fmt::format(
          "cannot listen on {}: the port is taken, or the address is not this machine's", address));
    }
    server_->GetHealthCheckService()->SetServingStatus(v1::LinkPrediction::service_full_name(),
                                                       true);
    address_ = fmt::format("{}:{}", address.substr(0, colon), port);
    return absl::OkStatus();
  }

  void Build(grpc::ServerBuilder& builder) {
    grpc::EnableDefaultHealthCheckService(true);
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    builder.RegisterService(&service_);
    server_ = builder.BuildAndStart();
  }

  std::shared_ptr<grpc::Channel> channel() override {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    return server_->InProcessChannel(arguments);
  }

  const std::string& address() const override { return address_; }

 private:
  Service service_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
};

}  // namespace

std::unique_ptr<Server> Server::StartInProcess(const ModelSet& models, ThreadPool& pool) {
  auto server = std::make_unique<GrpcServer>(models, pool);
  grpc::ServerBuilder builder;
  server->Build(builder);
  return server;
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const std::string& address,
                                                      const ModelSet& models, ThreadPool& pool) {
  auto server = std::make_unique<GrpcServer>(models, pool);
  KG_RETURN_IF_ERROR(server->Listen(address));
  return server;
}

}  // namespace kgserve
