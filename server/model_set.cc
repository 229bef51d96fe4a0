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

absl::StatusOr<std::shared_ptr<const ModelPart>> ModelSet::FindPart(
    const std::string& version) const {
  const auto find_in = [&](const auto& all) -> std::shared_ptr<const ModelPart> {
    for (const auto& [name, served] : all) {
      if (served.file().version == version) return served.part;
    }
    return nullptr;
  };
  auto part = find_in(models);
  if (part == nullptr) part = find_in(retired);
  if (part == nullptr) return absl::UnavailableError("it does not hold version " + Quoted(version));
  part->Touch();
  return part;
}

}  // namespace kgserve
