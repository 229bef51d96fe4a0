#ifndef KGSERVE_SERVER_MODEL_STORE_H_
#define KGSERVE_SERVER_MODEL_STORE_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/model_source.h"

namespace kgserve {

// Serves what is in some files, or with a `shard` its part of each.
class ModelStore : public ModelSource {
 public:
  // A path is a model file or a folder of *.kge files. `pool` must outlive the store and all of its
  // sets.
  ModelStore(std::vector<std::string> paths, ThreadPool& pool, int64_t memory_limit = INT64_MAX,
             std::optional<Part> shard = {}, double keep_seconds = 0);

  // A poll may fall between a file's removal and its replacement, so it takes two to unload one.
  absl::Status Refresh(Cause cause = Cause::kRequest) override;

 private:
  // Device, inode, size, and the times of change: of the file itself, behind any links.
  using Stamp = std::array<int64_t, 5>;

  // The last attempt at a file or a folder.
  struct Attempt {
    std::string model;
    Stamp stamp = {};
    absl::Status status = {};
    bool settled = false;  // Whether the same stamp would give the same outcome.
    bool missed = false;
  };
  using Attempts = std::map<std::string, Attempt>;

  void RefreshPath(const std::string& path, Cause cause, Attempts& attempts);
  void RefreshFile(const std::string& path, Cause cause, Attempt& attempt);
  absl::Status Load(const std::string& name, const std::string& path, double written_at);
  void Unload(const std::string& name, const std::string& path);
  void Record(const absl::Status& status, const Stamp& stamp, Attempt& attempt);

  std::vector<std::pair<std::string, Attempts>> paths_;
  ThreadPool& pool_;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_MODEL_STORE_H_
