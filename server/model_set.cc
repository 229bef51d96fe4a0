#include "server/model_set.h"

#include <filesystem>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<fs::path>> ModelFilesAt(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return std::vector{path};
  std::vector<fs::path> files;
  for (const fs::path& file : fs::directory_iterator(path, error)) {
    if (file.extension() == ".kge" && !file.filename().string().starts_with('.'))
      files.push_back(file);
  }
  if (error) return absl::ErrnoToStatus(error.value(), path.string() + ": cannot read");
  if (files.empty()) return NotFound("{}: the folder has no .kge files", path.string());
  return files;
}

}  // namespace

absl::StatusOr<ModelSet> ModelSet::Load(std::span<const std::string> paths, ThreadPool& pool) {
  ModelSet set;
  for (const std::string& path : paths) {
    KG_ASSIGN_OR_RETURN(const std::vector<fs::path> files, ModelFilesAt(path));
    for (const fs::path& file : files) {
      const std::string name = file.stem();
      if (!IsUtf8(name)) return InvalidArgument("{}: the file's name is not UTF-8", file.string());
      if (set.models_.contains(name)) {
        return InvalidArgument("{}: another file is already served as {}", file.string(),
                               Quoted(name));
      }
      KG_ASSIGN_OR_RETURN(set.models_[name], Predictor::Load(file, pool));
    }
  }
  if (set.models_.empty()) return InvalidArgument("there is no model to serve");
  return set;
}

absl::StatusOr<const Predictor*> ModelSet::Find(const std::string& name) const {
  if (name.empty()) {
    if (models_.size() == 1) return models_.begin()->second.get();
    return InvalidArgument("{} models are served, so name one, such as {}", models_.size(),
                           Quoted(models_.begin()->first));
  }
  const auto found = models_.find(name);
  if (found == models_.end()) return NotFound("unknown model {}", Quoted(name));
  return found->second.get();
}

}  // namespace kgserve
