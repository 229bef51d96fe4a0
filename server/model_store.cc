#include "server/model_store.h"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/base/program.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {
namespace {

namespace fs = std::filesystem;

// File times are coarse, so a file that changed this recently may change again and keep its stamp.
constexpr double kSettlingSeconds = 2;

int64_t Nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }
double Seconds(const timespec& time) { return static_cast<double>(Nanoseconds(time)) / 1e9; }

absl::StatusOr<std::set<std::string>> ModelFilesIn(const std::string& folder) {
  std::set<std::string> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const fs::path& file = entry->path();
    if (file.extension() == ".kge" && !file.filename().string().starts_with('.'))
      files.insert(file);
  }
  if (error) return absl::ErrnoToStatus(error.value(), folder + ": cannot read");
  if (files.empty()) return NotFound("{}: the folder has no .kge files", folder);
  return files;
}

}  // namespace

ModelStore::ModelStore(std::vector<std::string> paths, ThreadPool& pool, int64_t memory_limit,
                       std::optional<Part> shard, double keep_seconds)
    : ModelSource(memory_limit, shard, keep_seconds), pool_(pool) {
  for (std::string& path : paths) paths_.emplace_back(std::move(path), Attempts());
}

absl::Status ModelStore::Refresh(Cause cause) {
  for (auto& [path, attempts] : paths_) RefreshPath(path, cause, attempts);
  next().failures.clear();
  for (const auto& [path, attempts] : paths_) {
    for (const auto& [file, attempt] : attempts) {
      if (!attempt.status.ok()) next().failures.push_back({attempt.model, attempt.status});
    }
  }
  return Conclude();
}

void ModelStore::RefreshPath(const std::string& path, Cause cause, Attempts& attempts) {
  std::error_code not_a_folder;
  const absl::StatusOr<std::set<std::string>> files =
      fs::is_directory(path, not_a_folder) ? ModelFilesIn(path) : std::set{path};
  bool healthy = false;
  if (files.ok()) {
    for (const std::string& file : *files) {
      RefreshFile(file, cause, attempts[file]);
      healthy |= attempts[file].status.ok();
    }
  } else {
    attempts[path].model.clear();
    Record(files.status(), {}, attempts[path]);
  }

  // A folder with nothing to serve is more likely a volume that failed than a wish to serve
  // nothing.
  for (auto later = attempts.begin(); later != attempts.end();) {
    const auto current = later++;
    auto& [file, attempt] = *current;
    if (files.ok() ? files->contains(file) : file == path) continue;
    attempt.status = absl::OkStatus();
    attempt.settled = false;
    if (!healthy || (!std::exchange(attempt.missed, true) && cause == Cause::kPoll)) continue;
    Unload(attempt.model, file);
    attempts.erase(current);
  }
}

void ModelStore::RefreshFile(const std::string& path, Cause cause, Attempt& attempt) {
  attempt.model = fs::path(path).stem();
  attempt.missed = false;
  struct stat file = {};
  if (stat(path.c_str(), &file) != 0) {
    if (!path.ends_with(".kge")) attempt.model.clear();  // It may have been a folder.
    return Record(absl::ErrnoToStatus(errno, path + ": cannot open"), {}, attempt);
  }
  const Stamp stamp = {static_cast<int64_t>(file.st_dev), static_cast<int64_t>(file.st_ino),
                       file.st_size, Nanoseconds(file.st_mtim), Nanoseconds(file.st_ctim)};
  if (stamp == attempt.stamp && attempt.settled && (attempt.status.ok() || cause == Cause::kPoll))
    return;

  const bool at_rest = std::abs(SecondsSince1970() - Seconds(file.st_ctim)) > kSettlingSeconds;
  const absl::Status status =
      S_ISREG(file.st_mode) ? Contain([&] {
        return WithContext(path, Load(attempt.model, path, Seconds(file.st_mtim)));
      })
                            : InvalidArgument("{}: not a regular file", path);
  Record(status, stamp, attempt);
  // Other failures are quick to find, and may pass with no change to the file.
  attempt.settled = status.ok() || (absl::IsDataLoss(status) && at_rest);
}

absl::Status ModelStore::Load(const std::string& name, const std::string& path, double written_at) {
  if (!IsUtf8(name)) return InvalidArgument("the file's name is not UTF-8");
  if (next().models.contains(name) && next().models[name].path != path)
    return InvalidArgument("another file is already served as {}", Quoted(name));
  KG_ASSIGN_OR_RETURN(const TensorFileReader reader, TensorFileReader::Open(path, pool_));
  ModelSet::Served served = {.path = path, .written_at = written_at};
  const std::optional<Part> shard = next().shard;
  if (shard) served.source = reader.source();
  // A rollback needs no room for what a shard still holds.
  if (const auto held = next().FindHeld(reader.digest()); held.ok()) {
    served.part = (*held)->part;
    Install(name, std::move(served));
    return absl::OkStatus();
  }

  KG_ASSIGN_OR_RETURN(const Outline outline, ReadOutline(reader));
  KG_RETURN_IF_ERROR(CheckRoom(shard ? outline.PartOf(shard->count) : outline));
  KG_ASSIGN_OR_RETURN(ModelFile file,
                      shard ? ReadPart(reader, *shard, pool_) : ReadModel(reader, pool_));
  if (shard) {
    served.part = std::make_shared<ModelPart>(std::move(file), pool_);
  } else {
    served.predictor = std::make_shared<Predictor>(std::move(file), pool_);
  }
  Install(name, std::move(served));
  return absl::OkStatus();
}

void ModelStore::Unload(const std::string& name, const std::string& path) {
  if (!next().models.contains(name) || next().models[name].path != path) return;
  spdlog::info("unloaded {}, whose file is gone", Quoted(name));
  Remove(name);
}

// A failure is logged and counted once, however often it is met again.
void ModelStore::Record(const absl::Status& status, const Stamp& stamp, Attempt& attempt) {
  if (!status.ok() && (stamp != attempt.stamp || status != attempt.status)) {
    ++next().failed_loads;
    spdlog::error("not loaded: {}", Printable(MessageOf(status)));
  }
  attempt.stamp = stamp;
  attempt.status = status;
  attempt.settled = false;
}

}  // namespace kgserve
