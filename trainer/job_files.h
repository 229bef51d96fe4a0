#ifndef KGSERVE_TRAINER_JOB_FILES_H_
#define KGSERVE_TRAINER_JOB_FILES_H_

#include <optional>
#include <string>
#include <vector>

#include "core/base/thread_pool.h"
#include "core/graph/descriptions.h"
#include "core/graph/triple_reader.h"
#include "trainer/fit.h"

namespace kgserve {

// The files of a command that makes a model.
struct JobFiles {
  std::vector<std::string> train;
  std::optional<std::string> valid;
  std::optional<std::string> negatives;
  DescriptionFiles descriptions;
  ReadOptions read;
  std::string out;

  // Whether `out` can be written, and holds nothing that a slip of the hand could destroy.
  absl::Status Check(ThreadPool& pool) const;

  // The graph with its names and types, and the triples to validate on.
  absl::StatusOr<FitInput> ReadInput() const;

  // None if there is no such file.
  absl::StatusOr<std::vector<Triple>> ReadNegatives(const Labels& labels) const;
};

// The triples of a file that must be about the graph of `labels`, though some may not be.
absl::StatusOr<std::vector<Triple>> ReadTriplesOf(const Labels& labels, const std::string& path,
                                                  const ReadOptions& options);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_JOB_FILES_H_
