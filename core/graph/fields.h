#ifndef KGSERVE_CORE_GRAPH_FIELDS_H_
#define KGSERVE_CORE_GRAPH_FIELDS_H_

#include <string>
#include <string_view>
#include <vector>

namespace kgserve {

// Drops spaces at both ends, including the no-break ones that come with text pasted from the web.
std::string_view Trim(std::string_view text);

// Splits a line at its tabs, and takes padding and a spreadsheet's quotes off each field. Returns
// how many fields there are up to the last one that is not empty. `fields` gets at least that many,
// and keeps its memory from line to line.
int SplitFields(std::string_view line, std::vector<std::string>& fields);

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_FIELDS_H_
