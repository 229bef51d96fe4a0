#include "core/graph/rows.h"

#include <algorithm>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/line_reader.h"
#include "core/graph/rdf_reader.h"
#include "core/graph/sniff.h"
#include "core/graph/table_reader.h"

namespace kgserve {

std::string FileLayout::Describe() const {
  std::string text(format->description);
  if (header) text += ", a header";
  for (const auto& [count, what] : {std::pair(titles, "title line"),
                                    {comments, "comment"},
                                    {later_headers, "later header"},
                                    {literals, "literal"}}) {
    if (count > 0)
      text += fmt::format(", {} {}{} skipped", WithCommas(count), what, count > 1 ? "s" : "");
  }
  return text;
}

absl::StatusOr<FileLayout> ForEachRow(const std::string& path, const ReadOptions& options,
                                      RowVisitor visit, const std::string& blank_prefix) {
  LineReader lines(path, options.encoding);
  KG_ASSIGN_OR_RETURN(const Sample sample, Sniff(lines, options.format, kRoles.size()));
  FileLayout layout = {.name = lines.name(), .format = sample.format};
  if (sample.format->delimiter != 0) {
    KG_RETURN_IF_ERROR(ReadTable(lines, sample, options, visit, layout));
  } else {
    KG_RETURN_IF_ERROR(ReadRdf(lines, blank_prefix, visit, layout));
  }
  return layout;
}

}  // namespace kgserve
