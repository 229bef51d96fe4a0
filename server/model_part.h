#ifndef KGSERVE_SERVER_MODEL_PART_H_
#define KGSERVE_SERVER_MODEL_PART_H_

#include <atomic>
#include <memory>
#include <string>

#include "core/base/stopwatch.h"
#include "core/predict/predictor.h"
#include "fmt/core.h"

namespace kgserve {

// What a shard holds of one version of a model. Thread-safe.
class ModelPart {
 public:
  // `file` is from ReadPart. `pool` must outlive the part.
  ModelPart(ModelFile file, ThreadPool& pool)
      : file_(std::move(file)), scorer_(ScorerFor(file_, pool)) {}

  const ModelFile& file() const { return file_; }
  const Scorer& scorer() const { return *scorer_; }

  void Touch() const { touched_ = age_.Seconds(); }
  double IdleSeconds() const { return age_.Seconds() - touched_; }

 private:
  const ModelFile file_;
  const std::unique_ptr<const Scorer> scorer_;
  const Stopwatch age_;
  mutable std::atomic<double> touched_ = 0;
};

// A shard is healthy under this name while it holds the version. So gRPC itself sends a router's
// calls only to the replicas that can answer them.
inline std::string ShardHealthName(Part part, const std::string& version) {
  return fmt::format("kgserve.wire.Shard/{}/{}/{}", part.index, part.count, version);
}

}  // namespace kgserve

#endif  // KGSERVE_SERVER_MODEL_PART_H_
