#include "server/model_set.h"

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {

absl::StatusOr<std::shared_ptr<const Predictor>> ModelSet::Find(const std::string& name) const {
  if (name.empty() && models.size() > 1) {
    return InvalidArgument("{} models are served, so name one, such as {}", models.size(),
                           Quoted(models.begin()->first));
  }
  const auto found = name.empty() ? models.begin() : models.find(name);
  if (found == models.end()) return NotFound("unknown model {}", Quoted(name));
  return found->second.predictor;
}

}  // namespace kgserve
