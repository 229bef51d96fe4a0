// NAME.kge: all that serving needs, in one file. See docs/model-file.md.

#ifndef KGSERVE_CORE_STORE_MODEL_FILE_H_
#define KGSERVE_CORE_STORE_MODEL_FILE_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/thread_pool.h"
#include "core/graph/partition.h"
#include "core/graph/triple.h"
#include "core/graph/vocabulary.h"
#include "core/models/model.h"
#include "core/store/atomic_file.h"
#include "core/store/calibration.h"
#include "core/store/evidence.h"
#include "core/store/index.h"
#include "core/store/tensor_file.h"

namespace kgserve {

inline constexpr int kFormatVersion = 1;
// The "format" of a file that holds a run in progress. LoadModel refuses it by name.
inline constexpr const char* kCheckpointFormat = "kgserve-checkpoint";

// Far beyond any healthy weight, and small enough that scores cannot overflow.
inline constexpr float kMaxWeight = 1e6F;

// False if any weight is NaN or beyond kMaxWeight.
bool IsSound(const Weights& weights, ThreadPool& pool);

struct ModelFile {
  ModelSpec spec;
  std::unique_ptr<Model> model;
  Weights weights;
  Labels labels;
  std::vector<Triple> train;
  std::vector<Triple> valid;  // Known facts that came from a validation file.
  Calibration calibration = {};
  Evidence evidence = {};
  std::optional<Index> index = {};
  // JSON objects that record how the model was made. Serving does not interpret them.
  std::string settings = "{}";
  std::string choices = "{}";  // The settings that did not come from defaults.
  std::string metrics = "{}";
  std::string version = {};  // A short hash of the file; set by loading.
};

// What a file's header says of its size.
struct Outline {
  int64_t bytes;
  int64_t table_bytes;  // Of the entities' rows.
  int64_t entities;
  int64_t facts;
  bool projected;

  // The same of what ReadAllButTable and ReadPart take.
  Outline AllButTable() const { return {bytes - table_bytes, 0, entities, facts, false}; }
  Outline PartOf(int parts) const {
    return {table_bytes / parts, table_bytes / parts, entities / parts, 0, projected};
  }
};

// Replaces `path` atomically, and returns the model's version. With `rows`, the file's own entity
// table is ignored.
absl::StatusOr<std::string> SaveModel(const ModelFile& file, const Destination& destination,
                                      const RowSource& rows = {});

// Reads the whole file into memory and checks it. An error names the file and the cause.
absl::StatusOr<ModelFile> LoadModel(const std::string& path, ThreadPool& pool);
// Checks a file's checksums without holding it, and returns its version.
absl::StatusOr<std::string> VerifyModel(const std::string& path, ThreadPool& pool);

// These leave it to the caller to name the file.
absl::StatusOr<Outline> ReadOutline(const TensorFileReader& reader);
absl::StatusOr<ModelFile> ReadModel(const TensorFileReader& reader, ThreadPool& pool);
absl::StatusOr<ModelFile> ReadAllButTable(const TensorFileReader& reader, ThreadPool& pool);
// The weights and the index alone, with only a part of Partition::Striped for entities.
absl::StatusOr<ModelFile> ReadPart(const TensorFileReader& reader, Part part, ThreadPool& pool);

}  // namespace kgserve

#endif  // KGSERVE_CORE_STORE_MODEL_FILE_H_
