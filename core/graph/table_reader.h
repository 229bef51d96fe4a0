#ifndef KGSERVE_CORE_GRAPH_TABLE_READER_H_
#define KGSERVE_CORE_GRAPH_TABLE_READER_H_

#include <optional>
#include <string_view>

#include "core/graph/sniff.h"

namespace kgserve {

// The role that a header's cell names. "# Head ID", "?head" and "head_label" are forms of "head".
std::optional<int> RoleNamed(std::string_view cell);

// Reads delimited text, whose start is `sample`, and adds what it learns to `layout`.
absl::Status ReadTable(LineReader& lines, const Sample& sample, const ReadOptions& options,
                       RowVisitor visit, FileLayout& layout);

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_TABLE_READER_H_
