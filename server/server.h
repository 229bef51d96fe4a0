#ifndef KGSERVE_SERVER_SERVER_H_
#define KGSERVE_SERVER_SERVER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/thread_pool.h"
#include "server/model_set.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace kgserve {

// Serves LinkPrediction, health and reflection over gRPC, until it is destroyed. Calls in flight
// then get a few seconds to finish.
class Server {
 public:
  // `address` is HOST:PORT, where port 0 takes any free one. The work is done on `pool`, which must
  // be driven by tasks. It and `models` must outlive the server.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const std::string& address,
                                                       const ModelSet& models, ThreadPool& pool);
  // The same with no port: the only way in is channel().
  static std::unique_ptr<Server> StartInProcess(const ModelSet& models, ThreadPool& pool);
  virtual ~Server() = default;

  virtual std::shared_ptr<grpc::Channel> channel() = 0;

  // With the port that was taken.
  virtual const std::string& address() const = 0;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_SERVER_H_
