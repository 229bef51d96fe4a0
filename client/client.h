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

// Blocking calls over one connection, which is made on first use and remade when lost. Thread-safe,
// and cheap to copy. The proto file says what each call means; a status has the call's gRPC code.
class Client {
 public:
  // A call that takes longer than `timeout` is DEADLINE_EXCEEDED.
  explicit Client(const std::string& address,
                  std::chrono::milliseconds timeout = std::chrono::minutes(1));

  explicit Client(std::shared_ptr<grpc::Channel> channel,
                  std::chrono::milliseconds timeout = std::chrono::minutes(1));

  absl::StatusOr<v1::PredictResponse> Predict(const v1::PredictRequest& request) const;
  absl::StatusOr<v1::BatchPredictResponse> BatchPredict(
      const v1::BatchPredictRequest& request) const;
  absl::StatusOr<v1::ScoreResponse> Score(const v1::ScoreRequest& request) const;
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
