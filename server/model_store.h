#ifndef KGSERVE_SERVER_MODEL_STORE_H_
#define KGSERVE_SERVER_MODEL_STORE_H_

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/base/shared_value.h"
#include "server/model_set.h"

namespace kgserve {

// Keeps the served models in step with their files. Whatever goes wrong with a file or a folder,
// what was being served from it stays. Any thread may call current(), and one at a time the rest.
class ModelStore {
 public:
  // A path is a model file or a folder of *.kge files. A model that is loaded beside others that
  // are in service must fit in `memory_limit`. `pool` must outlive the store and all of its sets.
  ModelStore(std::vector<std::string> paths, ThreadPool& pool, int64_t memory_limit = INT64_MAX);

  // A poll may fall between a file's removal and its replacement, so it takes two to unload one.
  enum class Cause { kPoll, kRequest };

  // Loads the files that are new or changed. Returns the first of the set's failures.
  absl::Status Refresh(Cause cause = Cause::kRequest);

  // Frees the replaced versions that no call uses any more, so that no call has to wait for that.
  void Sweep();

  std::shared_ptr<const ModelSet> current() const { return current_.Get(); }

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
  void Publish();

  std::vector<std::pair<std::string, Attempts>> paths_;
  ThreadPool& pool_;
  const int64_t memory_limit_;
  bool in_service_ = false;
  ModelSet next_;
  SharedValue<ModelSet> current_;
  std::vector<std::shared_ptr<const Predictor>> retired_;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_MODEL_STORE_H_
