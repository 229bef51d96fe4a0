// Reads triples from tab-separated text. docs/training.md describes the format.

#ifndef KGSERVE_CORE_GRAPH_TRIPLE_READER_H_
#define KGSERVE_CORE_GRAPH_TRIPLE_READER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/graph/triple.h"
#include "core/graph/vocabulary.h"

namespace kgserve {

struct Graph {
  Labels labels;
  std::vector<Triple> triples;  // Distinct and sorted.
};

// An error names the file, the line and the cause. A file with no triples is an error.
absl::StatusOr<Graph> ReadGraph(const std::string& path);

// The file's distinct triples, numbered by `labels`, with kUnknown for a label that it lacks.
absl::StatusOr<std::vector<Triple>> ReadTriples(const std::string& path, const Labels& labels);

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_TRIPLE_READER_H_
