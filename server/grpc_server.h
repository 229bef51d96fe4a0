#ifndef KGSERVE_SERVER_GRPC_SERVER_H_
#define KGSERVE_SERVER_GRPC_SERVER_H_

#include <chrono>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/endpoint.h"
#include "server/service.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace kgserve {

// Serves LinkPrediction, health, reflection and a shard's own calls over gRPC. `service` must
// outlive it.
class GrpcServer {
 public:
  // A connection is asked to reconnect after `max_connection_seconds`, unless that is 0.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(Endpoint endpoint, Service& service,
                                                           double max_connection_seconds = 0);
  // With no port: the only way in is channel().
  static std::unique_ptr<GrpcServer> StartInProcess(Service& service);
  // Cuts off any calls that are left.
  virtual ~GrpcServer() = default;

  virtual std::shared_ptr<grpc::Channel> channel() = 0;
  // With the port that was taken.
  virtual const std::string& address() const = 0;

  // Makes a shard healthy for the versions in `models`, and for no others.
  virtual void Announce(const ModelSet& models) = 0;
  virtual void FailHealthChecks() = 0;
  // Takes no more calls. Returns when those in flight have ended, and cuts them off at `deadline`.
  virtual void Stop(Service::Clock::time_point deadline) = 0;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_GRPC_SERVER_H_
