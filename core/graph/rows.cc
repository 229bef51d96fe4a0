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
  if (titles > 0)
    text += fmt::format(", {} line{} of title skipped", titles, titles > 1 ? "s" : "");
  if (literals > 0)
    text += fmt::format(", {} literal{} skipped", WithCommas(literals), literals > 1 ? "s" : "");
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
