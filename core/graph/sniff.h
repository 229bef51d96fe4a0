#ifndef KGSERVE_CORE_GRAPH_SNIFF_H_
#define KGSERVE_CORE_GRAPH_SNIFF_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph/fields.h"
#include "core/graph/line_reader.h"
#include "core/graph/rows.h"

namespace kgserve {

// The start of a file.
struct Sample {
  struct Record {
    int64_t line;
    std::vector<std::string> fields;  // Up to the last that is not empty.
    size_t width;                     // With the empty ones.
    bool comment;
  };

  const Format* format;
  std::vector<Record> records = {};  // Those that are not blank, if the format has delimiters.
};

// Looks at the first lines, and rewinds. Unless `format` is given, it is the one that splits most
// of them into `width` fields or more. For triples, two that do so equally well are an error.
absl::StatusOr<Sample> Sniff(LineReader& lines, const std::string& format, size_t width);

// Shows `visit` each record that is not blank, with the number of its first line. Stops at the
// first error, and prefixes it with the file and that line.
absl::Status ForEachRecord(LineReader& lines, const Format& format,
                           absl::FunctionRef<absl::Status(const FieldSplitter&, int64_t)> visit);

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_SNIFF_H_
