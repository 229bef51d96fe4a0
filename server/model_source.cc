#include "server/model_source.h"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include <chrono>

#include "core/base/resources.h"
#include "core/base/text.h"

namespace kgserve {

double SecondsSince1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

ModelSource::ModelSource(int64_t memory_limit, std::optional<Part> shard, double keep_seconds)
    : memory_limit_(memory_limit), keep_seconds_(keep_seconds) {
  next_.shard = shard;
  Publish();
}

void ModelSource::Sweep() {
  const auto expires = [&](const std::pair<std::string, ModelSet::Served>& retired) {
    if (retired.second.part->IdleSeconds() < keep_seconds_) return false;
    spdlog::info("unloaded version {}, which no router uses", retired.second.file().version);
    replaced_.push_back(retired.second.part);
    return true;
  };
  if (std::erase_if(next_.retired, expires) > 0) Publish();
  if (std::erase_if(replaced_, [](const auto& model) { return model.use_count() == 1; }) > 0)
    malloc_trim(0);
}

absl::Status ModelSource::Conclude() {
  Publish();
  Sweep();
  if (!next_.failures.empty()) return next_.failures.front().status;
  in_service_ = true;
  return absl::OkStatus();
}

absl::Status ModelSource::CheckRoom(const Outline& outline) {
  if (!in_service_) return absl::OkStatus();
  Sweep();
  const int64_t needed = Predictor::MemoryFor(outline);
  if (needed <= SpareMemory(memory_limit_)) return absl::OkStatus();
  return absl::ResourceExhaustedError(fmt::format(
      "it needs about {} MiB of memory, which would not fit beside what is being served",
      WithCommas(needed >> 20)));
}

void ModelSource::Install(const std::string& name, ModelSet::Served served) {
  const auto found = next_.models.find(name);
  const ModelSet::Served earlier = found != next_.models.end() ? found->second : ModelSet::Served();
  if (served.part != nullptr) {
    served.part->scorer().Warm(earlier.part != nullptr ? &earlier.part->scorer() : nullptr);
  } else {
    served.predictor->Warm(earlier.predictor.get());
  }
  const Scorer& scorer =
      served.part != nullptr ? served.part->scorer() : served.predictor->scorer();
  spdlog::info("loaded {}: {}, {} entities, version {}", Quoted(name), served.file().spec.name,
               WithCommas(scorer.entities()), served.file().version);
  // Loading frees much that the allocator would otherwise keep. A sweep sees to it after a reload.
  if (found == next_.models.end()) malloc_trim(0);
  if (found != next_.models.end()) Remove(name);
  std::erase_if(next_.retired,
                [&](const auto& retired) { return retired.second.part == served.part; });
  served.loaded_at = SecondsSince1970();
  next_.models[name] = std::move(served);
  ++next_.loads;
  Publish();
}

void ModelSource::Remove(const std::string& name) {
  ModelSet::Served served = std::move(next_.models.extract(name).mapped());
  if (served.part == nullptr) return replaced_.push_back(std::move(served.predictor));
  served.part->Touch();
  next_.retired.emplace_back(name, std::move(served));
}

}  // namespace kgserve
