#ifndef KGSERVE_CORE_GRAPH_RDF_READER_H_
#define KGSERVE_CORE_GRAPH_RDF_READER_H_

#include "core/graph/line_reader.h"
#include "core/graph/rows.h"

namespace kgserve {

// Reads N-Triples or Turtle, as `layout` says. A label is a whole IRI, or "_:" and a blank node's
// name. Statements about literals are counted in `layout`, and skipped.
absl::Status ReadRdf(LineReader& lines, const std::string& blank_prefix, RowVisitor visit,
                     FileLayout& layout);

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_RDF_READER_H_
