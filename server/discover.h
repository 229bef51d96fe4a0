#ifndef KGSERVE_SERVER_DISCOVER_H_
#define KGSERVE_SERVER_DISCOVER_H_

#include <optional>

#include "core/predict/discovery.h"
#include "server/messages.h"
#include "server/model_set.h"

namespace kgserve {

// One Discover call, with no transport: Start, then Step while there is more, then Next.
class DiscoverCall {
 public:
  absl::Status Start(const ModelSet& models, const v1::DiscoverRequest& request);
  bool Step() { return discovery_->Step(); }
  // False once all are sent. There is always one message, which may have no facts.
  bool Next(v1::DiscoverResponse& response);

 private:
  const Predictor* predictor_ = nullptr;
  std::optional<Discovery> discovery_;
  size_t sent_ = 0;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_DISCOVER_H_
