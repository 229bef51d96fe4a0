#include "client/client.h"

#include <grpcpp/grpcpp.h>

#include "kgserve/v1/link_prediction.grpc.pb.h"

namespace kgserve {
namespace {

using Stub = v1::LinkPrediction::Stub;

std::shared_ptr<grpc::Channel> Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);  // The server's limits bound a response.
  // gRPC obeys http_proxy even for this machine, which would send local queries elsewhere.
  for (const char* local : {"127.", "localhost:", "[::1]:"}) {
    if (address.starts_with(local)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  }
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

}  // namespace

struct Client::Connection {
  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request) const {
    grpc::ClientContext context;
    Prepare(context);
    Response response;
    const grpc::Status status = ((*stub).*method)(&context, request, &response);
    if (status.ok()) return response;
    return Explain(status);
  }

  absl::Status Explain(const grpc::Status& status) const {
    if (status.error_code() != grpc::UNAVAILABLE) return ToStatus(status);
    return absl::UnavailableError("no answer from " + address + ": " + status.error_message());
  }

  void Prepare(grpc::ClientContext& context) const {
    context.set_deadline(std::chrono::system_clock::now() + timeout);
  }

  std::string address;
  std::chrono::milliseconds timeout;
  std::shared_ptr<grpc::Channel> channel = Connect(address);
  std::unique_ptr<Stub> stub = v1::LinkPrediction::NewStub(channel);
};

Client::Client(const std::string& address, std::chrono::milliseconds timeout)
    : connection_(std::make_shared<Connection>(Connection{address, timeout})) {}

Client::Client(std::shared_ptr<grpc::Channel> channel, std::chrono::milliseconds timeout)
    : connection_(
          std::make_shared<Connection>(Connection{"the server", timeout, std::move(channel)})) {}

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
  grpc::ClientContext context;
  const auto stream = connection_->stub->Discover(&context, request);
  absl::Status status;
  for (v1::DiscoverResponse response; stream->Read(&response);) {
    if (status.ok()) status = take(response);
    if (!status.ok()) context.TryCancel();
  }
  status.Update(connection_->Explain(stream->Finish()));
  return status;
}

absl::StatusOr<v1::ListModelsResponse> Client::ListModels() const {
  return connection_->Call(&Stub::ListModels, v1::ListModelsRequest());
}

}  // namespace kgserve
