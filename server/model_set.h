#ifndef KGSERVE_SERVER_MODEL_SET_H_
#define KGSERVE_SERVER_MODEL_SET_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/predict/predictor.h"
#include "server/model_part.h"

namespace kgserve {

// What is served at one moment. A call keeps the set that it began with, so it sees one version.
struct ModelSet {
  struct Served {
    const ModelFile& file() const { return part != nullptr ? part->file() : predictor->file(); }

    // A shard has no predictor, but a part, and the open file for routers to read.
    std::shared_ptr<const Predictor> predictor = nullptr;
    std::shared_ptr<const ModelPart> part = nullptr;
    std::shared_ptr<const ByteSource> source = nullptr;
    std::string path = {};
    // In seconds since 1970.
    double written_at = 0;
    double loaded_at = 0;
  };
  struct Failure {
    std::string model;  // Empty for a folder, or for a router's shards.
    absl::Status status;
  };

  // An empty name means the only model.
  absl::StatusOr<std::shared_ptr<const Predictor>> Find(const std::string& name) const;
  // On a shard, and counts as a use. UNAVAILABLE if it is not here, so that a router tries another
  // replica.
  absl::StatusOr<const Served*> FindHeld(const std::string& version) const;

  std::map<std::string, Served> models;
  std::vector<Failure> failures;
  // Since the start.
  int64_t loads = 0;
  int64_t failed_loads = 0;

  std::optional<Part> shard;
  // A shard's versions whose files are gone, but which routers may still use.
  std::vector<std::pair<std::string, Served>> retired;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_MODEL_SET_H_
