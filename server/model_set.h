#ifndef KGSERVE_SERVER_MODEL_SET_H_
#define KGSERVE_SERVER_MODEL_SET_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/predict/predictor.h"

namespace kgserve {

// What is served at one moment. A call keeps the set that it began with, so it sees one version.
struct ModelSet {
  struct Served {
    std::shared_ptr<const Predictor> predictor;
    std::string path;
    // In seconds since 1970.
    double written_at;
    double loaded_at;
  };
  struct Failure {
    std::string model;  // Empty for a folder.
    absl::Status status;
  };

  // An empty name means the only model.
  absl::StatusOr<std::shared_ptr<const Predictor>> Find(const std::string& name) const;

  std::map<std::string, Served> models;
  std::vector<Failure> failures;
  // Since the start.
  int64_t loads = 0;
  int64_t failed_loads = 0;
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_MODEL_SET_H_
