#ifndef KGSERVE_SERVER_MODEL_SET_H_
#define KGSERVE_SERVER_MODEL_SET_H_

#include <map>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "core/predict/predictor.h"

namespace kgserve {

// The models being served, each named after its file. Immutable, and so thread-safe.
class ModelSet {
 public:
  using ByName = std::map<std::string, std::unique_ptr<Predictor>>;

  // A path is a model file or a folder of *.kge files. Fails unless every one loads, their names
  // differ, and there is at least one. `pool` must outlive the set.
  static absl::StatusOr<ModelSet> Load(std::span<const std::string> paths, ThreadPool& pool);

  const ByName& all() const { return models_; }

  // An empty name means the only model.
  absl::StatusOr<const Predictor*> Find(const std::string& name) const;

 private:
  ByName models_;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_MODEL_SET_H_
