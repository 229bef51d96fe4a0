#ifndef KGSERVE_CORE_GRAPH_LINE_READER_H_
#define KGSERVE_CORE_GRAPH_LINE_READER_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace kgserve {

inline constexpr size_t kMaxLineBytes = 1 << 20;

// Calls `visit` with each line of a UTF-8 text file, plain or gzipped. A line ends at LF, CRLF or
// CR, and a byte-order mark is dropped. Stops at the first error, and prefixes it with "path:line".
absl::Status ForEachLine(const std::string& path,
                         absl::FunctionRef<absl::Status(std::string_view)> visit);

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_LINE_READER_H_
