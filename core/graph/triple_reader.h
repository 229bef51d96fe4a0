// Reads users' files of triples into numbers. docs/input.md describes the formats.

#ifndef KGSERVE_CORE_GRAPH_TRIPLE_READER_H_
#define KGSERVE_CORE_GRAPH_TRIPLE_READER_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/graph/rows.h"
#include "core/graph/triple.h"
#include "core/graph/vocabulary.h"

namespace kgserve {

struct Graph {
  Labels labels;
  std::vector<Triple> triples;  // Distinct and sorted.
  std::vector<FileLayout> sources = {};

  // What was understood, in a few lines: the layout of each file, counts and one triple.
  std::string Describe() const;
};

// The union of the files. An error names the file, the line and the cause; a file that could be
// read in two ways is one, as is a file with no triples.
absl::StatusOr<Graph> ReadGraph(std::span<const std::string> paths,
                                const ReadOptions& options = {});
inline absl::StatusOr<Graph> ReadGraph(const std::string& path, const ReadOptions& options = {}) {
  return ReadGraph({&path, 1}, options);
}

// The file's distinct triples, numbered by `labels`, with kUnknown for a label that it lacks.
absl::StatusOr<std::vector<Triple>> ReadTriples(const std::string& path, const Labels& labels,
                                                const ReadOptions& options = {});

// Sorts triples whose heads are below `entities`, and drops repeats, in linear time.
void SortDistinct(std::vector<Triple>& triples, int entities);

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_TRIPLE_READER_H_
