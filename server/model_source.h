#ifndef KGSERVE_SERVER_MODEL_SOURCE_H_
#define KGSERVE_SERVER_MODEL_SOURCE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/base/shared_value.h"
#include "server/model_set.h"

namespace kgserve {

// Keeps the served models in step with where they come from. Whatever goes wrong there, what was
// being served stays. Any thread may call current(), and one at a time the rest.
class ModelSource {
 public:
  enum class Cause { kPoll, kRequest };

  virtual ~ModelSource() = default;

  // Loads what is new or changed. Returns the first of the set's failures.
  virtual absl::Status Refresh(Cause cause) = 0;

  // Frees the replaced versions that nothing uses any more, so that no call has to wait for that.
  void Sweep();

  std::shared_ptr<const ModelSet> current() const { return current_.Get(); }

 protected:
  // A model that is loaded beside others that are in service must fit in `memory_limit`. A shard
  // keeps a replaced version until no router has used it for `keep_seconds`.
  explicit ModelSource(int64_t memory_limit, std::optional<Part> shard = {},
                       double keep_seconds = 0);

  // What will be served once it is published.
  ModelSet& next() { return next_; }
  // Whether a Refresh has ever had no failure.
  bool in_service() const { return in_service_; }
  // Ends a Refresh.
  absl::Status Conclude();

  absl::Status CheckRoom(const Outline& outline);
  // Warms a model, and serves it in place of any other of that name.
  void Install(const std::string& name, ModelSet::Served served);
  void Remove(const std::string& name);

 private:
  void Publish() { current_.Set(std::make_shared<ModelSet>(next_)); }

  const int64_t memory_limit_;
  const double keep_seconds_;
  bool in_service_ = false;
  ModelSet next_;
  SharedValue<ModelSet> current_;
  std::vector<std::shared_ptr<const void>> replaced_;
};

double SecondsSince1970();

}  // namespace kgserve

#endif  // KGSERVE_SERVER_MODEL_SOURCE_H_
