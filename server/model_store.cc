#include "server/model_store.h"

#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "core/base/program.h"
#include "core/base/resources.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {
namespace {

namespace fs = std::filesystem;

// File times are coarse, so a file that changed this recently may change again and keep its stamp.
constexpr double kSettlingSeconds = 2;

double Now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

int64_t Nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }
double Seconds(const timespec& time) { return static_cast<double>(Nanoseconds(time)) / 1e9; }
std::string Mebibytes(int64_t bytes) { return WithCommas(bytes >> 20) + " MiB"; }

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

ModelStore::ModelStore(std::vector<std::string> paths, ThreadPool& pool, int64_t memory_limit)
    : pool_(pool), memory_limit_(memory_limit) {
  for (std::string& path : paths) paths_.emplace_back(std::move(path), Attempts());
  Publish();
}

absl::Status ModelStore::Refresh(Cause cause) {
  for (auto& [path, attempts] : paths_) RefreshPath(path, cause, attempts);
  Publish();
  Sweep();
  if (!next_.failures.empty()) return next_.failures.front().status;
  in_service_ = true;
  return absl::OkStatus();
}

void ModelStore::Sweep() {
  if (std::erase_if(retired_, [](const auto& predictor) { return predictor.use_count() == 1; }) > 0)
    malloc_trim(0);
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
  for (auto next = attempts.begin(); next != attempts.end();) {
    const auto current = next++;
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

  const bool at_rest = std::abs(Now() - Seconds(file.st_ctim)) > kSettlingSeconds;
  const absl::Status status =
      S_ISREG(file.st_mode)
          ? Contain([&] { return Load(attempt.model, path, Seconds(file.st_mtim)); })
          : InvalidArgument("{}: not a regular file", path);
  Record(status, stamp, attempt);
  // Other failures are quick to find, and may pass with no change to the file.
  attempt.settled = status.ok() || (absl::IsDataLoss(status) && at_rest);
}

absl::Status ModelStore::Load(const std::string& name, const std::string& path, double written_at) {
  if (!IsUtf8(name)) return InvalidArgument("{}: the file's name is not UTF-8", path);
  const auto served = next_.models.find(name);
  std::shared_ptr<const Predictor> earlier;
  if (served != next_.models.end()) {
    if (served->second.path != path)
      return InvalidArgument("{}: another file is already served as {}", path, Quoted(name));
    earlier = served->second.predictor;
  }
  if (in_service_) {
    Sweep();
    KG_ASSIGN_OR_RETURN(const Outline outline, ReadOutline(path, pool_));
    if (const int64_t needed = Predictor::MemoryFor(outline); needed > SpareMemory(memory_limit_)) {
      return absl::ResourceExhaustedError(fmt::format(
          "{}: it needs about {} of memory, which would not fit beside what is being served", path,
          Mebibytes(needed)));
    }
  }

  KG_ASSIGN_OR_RETURN(std::shared_ptr<const Predictor> predictor, Predictor::Load(path, pool_));
  predictor->Warm(earlier.get());
  const ModelFile& file = predictor->file();
  spdlog::info("loaded {}: {}, {} entities, version {}", Quoted(name), file.spec.name,
               WithCommas(file.labels.entities.size()), file.version);
  next_.models[name] = {std::move(predictor), path, written_at, Now()};
  ++next_.loads;
  Publish();
  if (earlier != nullptr) {
    retired_.push_back(std::move(earlier));
  } else {
    malloc_trim(0);  // Loading frees much that the allocator would otherwise keep.
  }
  return absl::OkStatus();
}

void ModelStore::Unload(const std::string& name, const std::string& path) {
  const auto served = next_.models.find(name);
  if (served == next_.models.end() || served->second.path != path) return;
  spdlog::info("unloaded {}, whose file is gone", Quoted(name));
  retired_.push_back(std::move(served->second.predictor));
  next_.models.erase(served);
}

// A failure is logged and counted once, however often it is met again.
void ModelStore::Record(const absl::Status& status, const Stamp& stamp, Attempt& attempt) {
  if (!status.ok() && (stamp != attempt.stamp || status != attempt.status)) {
    ++next_.failed_loads;
    spdlog::error("not loaded: {}", Printable(MessageOf(status)));
  }
  attempt.stamp = stamp;
  attempt.status = status;
  attempt.settled = false;
}

void ModelStore::Publish() {
  next_.failures.clear();
  for (const auto& [path, attempts] : paths_) {
    for (const auto& [file, attempt] : attempts) {
      if (!attempt.status.ok()) next_.failures.push_back({attempt.model, attempt.status});
    }
  }
  current_.Set(std::make_shared<ModelSet>(next_));
}

}  // namespace kgserve
