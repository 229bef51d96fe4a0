// The API as a table, which gRPC and HTTP both go by.

#ifndef KGSERVE_SERVER_METHODS_H_
#define KGSERVE_SERVER_METHODS_H_

#include <google/protobuf/message.h>

#include <memory>
#include <span>
#include <string_view>

#include "server/model_set.h"
#include "server/work.h"

namespace kgserve {

struct Method {
  using Message = google::protobuf::Message;

  enum class Trait {
    kNone,
    kShared,  // Light calls are answered together, as Predictions.
    kEarly,   // Is answered before the models are loaded.
    kStreams,
    kOfShard,  // Only a shard has it, and only over gRPC.
  };

  bool streams() const { return trait == Trait::kStreams; }
  // Parses a request, unless it has too many parts: a few bytes of those can fill much memory.
  absl::Status Parse(std::string_view bytes, Message& message) const;

  std::string_view name;
  const Message& request;  // Prototypes.
  const Message& response;
  Trait trait;
  // Quick. It refuses a request that is beyond a limit.
  absl::StatusOr<Demand> (*weigh)(const ModelSet&, const Message& request);
  // The messages must outlive the work.
  Work (*begin)(std::shared_ptr<const ModelSet>, const Message& request, Message& response);
};

std::span<const Method> Methods();
// Null if there is none.
const Method* FindMethod(std::string_view name);

}  // namespace kgserve

#endif  // KGSERVE_SERVER_METHODS_H_
