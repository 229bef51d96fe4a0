#ifndef KGSERVE_CORE_GRAPH_LABEL_FILE_H_
#define KGSERVE_CORE_GRAPH_LABEL_FILE_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace kgserve {

using LabelVisitor = absl::FunctionRef<absl::Status(const std::string&)>;

// Reads a user's file that has a label a line.
absl::Status ForEachLabelIn(const std::string& path, const std::string& encoding,
                            LabelVisitor visit);

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_LABEL_FILE_H_
