// The C++ client of kgserve.
//
//   kgserve::Client client("127.0.0.1:50051");
//   kgserve::v1::PredictRequest request;
//   request.set_head("Lyon");
//   request.set_relation("city_in");
//   absl::StatusOr<kgserve::v1::PredictResponse> response = client.Predict(request);

#ifndef KGSERVE_CLIENT_CLIENT_H_
#define KGSERVE_CLIENT_CLIENT_H_

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "kgserve/v1/link_prediction.pb.h"

namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace kgserve {

struct ClientOptions {
  // A call that takes longer, with all of its attempts, is DEADLINE_EXCEEDED.
  std::chrono::milliseconds timeout = std::chrono::minutes(1);
  // Up to 5, for a server that is unreachable, overloaded or stopping.
  int attempts = 5;

  // Any of the next four turns TLS on too. The first three are PEM text.
  bool tls = false;
  std::string authority = {};  // If empty, the system's are trusted.
  std::string certificate = {};
  std::string key = {};
  std::string server_name = {};  // That its certificate must have, if not the address's.

  // Without TLS, calls with a token fail unless the server is on loopback or `insecure` is set.
  std::string token = {};
  bool insecure = false;
};

// Blocking calls, spread in turn over the servers that the address resolves to. Connections are
// made on first use and remade when lost. Thread-safe, and cheap to copy. The proto file says what
// each call means; a status has the call's gRPC code.
class Client {
 public:
  // `address` is HOST:PORT, or any gRPC target, such as "ipv4:10.0.0.1:50051,10.0.0.2:50051".
  explicit Client(const std::string& address, ClientOptions options = {});
  Client(const std::string& address, std::chrono::milliseconds timeout)
      : Client(address, ClientOptions{.timeout = timeout}) {}

  explicit Client(std::shared_ptr<grpc::Channel> channel,
                  std::chrono::milliseconds timeout = std::chrono::minutes(1));

  absl::StatusOr<v1::PredictResponse> Predict(const v1::PredictRequest& request) const;
  absl::StatusOr<v1::BatchPredictResponse> BatchPredict(
      const v1::BatchPredictRequest& request) const;
  absl::StatusOr<v1::ScoreResponse> Score(const v1::ScoreRequest& request) const;
  absl::StatusOr<v1::ExplainResponse> Explain(const v1::ExplainRequest& request) const;
  absl::StatusOr<v1::SimilarResponse> Similar(const v1::SimilarRequest& request) const;
  absl::StatusOr<v1::GetEmbeddingsResponse> GetEmbeddings(
      const v1::GetEmbeddingsRequest& request) const;
  absl::StatusOr<v1::LookupResponse> Lookup(const v1::LookupRequest& request) const;
  absl::StatusOr<v1::ListModelsResponse> ListModels() const;
  // Shows `take` each message. If that fails, the call is cancelled. It has no timeout, since its
  // time grows with the graph.
  absl::Status Discover(const v1::DiscoverRequest& request,
                        const std::function<absl::Status(const v1::DiscoverResponse&)>& take) const;

  // For calls through a stub of one's own: the connection, and what each call needs.
  std::shared_ptr<grpc::Channel> channel() const;
  void Prepare(grpc::ClientContext& context) const;

 private:
  struct Connection;
  std::shared_ptr<const Connection> connection_;
};

absl::Status ToStatus(const grpc::Status& status);

// The failure of one item of a batch.
inline absl::Status ToStatus(const v1::Error& error) {
  return {static_cast<absl::StatusCode>(error.code()), error.message()};
}

}  // namespace kgserve

#endif  // KGSERVE_CLIENT_CLIENT_H_
