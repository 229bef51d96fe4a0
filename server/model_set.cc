#include "server/model_set.h"

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {

absl::StatusOr<std::shared_ptr<const Predictor>> ModelSet::Find(const std::string& name) const {
  if (shard) {
    return absl::FailedPreconditionError(
        fmt::format("this is shard {}/{}, which has only some of the entities; ask a router",
                    shard->index, shard->count));
  }
  if (name.empty() && models.size() > 1) {
    return InvalidArgument("{} models are served, so name one, such as {}", models.size(),
                           Quoted(models.begin()->first));
  }
  const auto found = name.empty() ? models.begin() : models.find(name);
  if (found == models.end()) return NotFound("unknown model {}", Quoted(name));
  return found->second.predictor;
}

absl::StatusOr<const ModelSet::Served*> ModelSet::FindHeld(const std::string& version) const {
  const auto find_in = [&](const auto& all) -> const Served* {
    for (const auto& [name, served] : all) {
      if (served.part != nullptr && served.file().version == version) return &served;
    }
    return nullptr;
  };
  const Served* held = find_in(models);
  if (held == nullptr) held = find_in(retired);
  if (held == nullptr) return absl::UnavailableError("it does not hold version " + Quoted(version));
  held->part->Touch();
  return held;
}

}  // namespace kgserve
