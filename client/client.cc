#include "client/client.h"

#include <grpcpp/grpcpp.h>

#include <algorithm>

#include "kgserve/v1/link_prediction.grpc.pb.h"

namespace kgserve {
namespace {

using Stub = v1::LinkPrediction::Stub;

bool UsesTls(const ClientOptions& options) {
  return options.tls ||
         !(options.authority + options.certificate + options.key + options.server_name).empty();
}

bool IsLoopback(std::string_view address) {
  if (address.starts_with("ipv4:")) address.remove_prefix(5);
  const size_t comma = address.find(',');
  const std::string_view host = address.substr(0, address.rfind(':', comma));
  const bool numeric = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return ((numeric && host.starts_with("127.")) || host == "localhost" || host == "[::1]") &&
         (comma == std::string_view::npos || IsLoopback(address.substr(comma + 1)));
}

// A gRPC server that is shutting down cancels the calls that cross its notice on the wire.
std::string ServiceConfig(int attempts) {
  const std::string retries =
      R"({"name": [{"service": "kgserve.v1.LinkPrediction"}], "retryPolicy": {
      "initialBackoff": "0.2s", "maxBackoff": "2s", "backoffMultiplier": 2,
      "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"], "maxAttempts": )" +
      std::to_string(attempts) + "}}";
  return R"({"loadBalancingConfig": [{"round_robin": {}}], "methodConfig": [)" +
         (attempts > 1 ? retries : "") + "]}";
}

std::shared_ptr<grpc::Channel> Connect(const std::string& address, const ClientOptions& options) {
  grpc::ChannelArguments arguments;
  arguments.SetServiceConfigJSON(ServiceConfig(options.attempts));
  arguments.SetMaxReceiveMessageSize(-1);  // The server's limits bound a response.
  // A call is retried only if its request fits this.
  arguments.SetInt(GRPC_ARG_PER_RPC_RETRY_BUFFER_SIZE, 65 << 20);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, options.attempts > 1 ? 1 : 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // gRPC obeys http_proxy even for this machine, which would send local queries elsewhere.
  if (IsLoopback(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (!options.server_name.empty()) arguments.SetSslTargetNameOverride(options.server_name);
  return grpc::CreateCustomChannel(
      address,
      UsesTls(options) ? grpc::SslCredentials({options.authority, options.key, options.certificate})
                       : grpc::InsecureChannelCredentials(),
      arguments);
}

absl::Status CheckToken(const std::string& address, const ClientOptions& options) {
  if (!std::ranges::all_of(options.token, [](char c) { return c > ' ' && c <= '~'; }))
    return absl::InvalidArgumentError("a token is ASCII, without spaces or line ends");
  if (options.token.empty() || UsesTls(options) || options.insecure || IsLoopback(address))
    return absl::OkStatus();
  return absl::FailedPreconditionError("the token would travel to " + address +
                                       " in the clear; use TLS, or allow it with `insecure`");
}

}  // namespace

struct Client::Connection {
  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request) const {
    if (!token_fault.ok()) return token_fault;
    grpc::ClientContext context;
    Prepare(context);
    Response response;
    const grpc::Status status = ((*stub).*method)(&context, request, &response);
    if (status.ok()) return response;
    return Translate(status);
  }

  absl::Status Translate(const grpc::Status& status) const {
    if (status.error_code() != grpc::UNAVAILABLE) return ToStatus(status);
    return absl::UnavailableError("no answer from " + address + ": " + status.error_message());
  }

  void Identify(grpc::ClientContext& context) const {
    if (!options.token.empty() && token_fault.ok())
      context.AddMetadata("authorization", "Bearer " + options.token);
  }

  void Prepare(grpc::ClientContext& context) const {
    Identify(context);
    context.set_deadline(std::chrono::system_clock::now() + options.timeout);
  }

  std::string address;
  ClientOptions options;
  std::shared_ptr<grpc::Channel> channel = Connect(address, options);
  std::unique_ptr<Stub> stub = v1::LinkPrediction::NewStub(channel);
  absl::Status token_fault = CheckToken(address, options);
};

Client::Client(const std::string& address, ClientOptions options)
    : connection_(std::make_shared<Connection>(Connection{address, std::move(options)})) {}

Client::Client(std::shared_ptr<grpc::Channel> channel, std::chrono::milliseconds timeout)
    : connection_(std::make_shared<Connection>(
          Connection{"the server", {.timeout = timeout}, std::move(channel)})) {}

std::shared_ptr<grpc::Channel> Client::channel() const { return connection_->channel; }

void Client::Prepare(grpc::ClientContext& context) const { connection_->Prepare(context); }

absl::Status ToStatus(const grpc::Status& status) {
  // The two libraries number their codes alike.
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

absl::StatusOr<v1::PredictResponse> Client::Predict(const v1::PredictRequest& request) const {
  return connection_->Call(&Stub::Predict, request);
}

absl::StatusOr<v1::BatchPredictResponse> Client::BatchPredict(
    const v1::BatchPredictRequest& request) const {
  return connection_->Call(&Stub::BatchPredict, request);
}

absl::StatusOr<v1::ScoreResponse> Client::Score(const v1::ScoreRequest& request) const {
  return connection_->Call(&Stub::Score, request);
}

absl::StatusOr<v1::ExplainResponse> Client::Explain(const v1::ExplainRequest& request) const {
  return connection_->Call(&Stub::Explain, request);
}

absl::StatusOr<v1::SimilarResponse> Client::Similar(const v1::SimilarRequest& request) const {
  return connection_->Call(&Stub::Similar, request);
}

absl::StatusOr<v1::GetEmbeddingsResponse> Client::GetEmbeddings(
    const v1::GetEmbeddingsRequest& request) const {
  return connection_->Call(&Stub::GetEmbeddings, request);
}

absl::StatusOr<v1::LookupResponse> Client::Lookup(const v1::LookupRequest& request) const {
  return connection_->Call(&Stub::Lookup, request);
}

absl::Status Client::Discover(
    const v1::DiscoverRequest& request,
    const std::function<absl::Status(const v1::DiscoverResponse&)>& take) const {
  if (!connection_->token_fault.ok()) return connection_->token_fault;
  grpc::ClientContext context;
  connection_->Identify(context);
  const auto stream = connection_->stub->Discover(&context, request);
  absl::Status status;
  for (v1::DiscoverResponse response; stream->Read(&response);) {
    if (status.ok()) status = take(response);
    if (!status.ok()) context.TryCancel();
  }
  status.Update(connection_->Translate(stream->Finish()));
  return status;
}

absl::StatusOr<v1::ListModelsResponse> Client::ListModels() const {
  return connection_->Call(&Stub::ListModels, v1::ListModelsRequest());
}

}  // namespace kgserve
