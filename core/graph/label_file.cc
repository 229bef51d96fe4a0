#include "core/graph/label_file.h"

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/fields.h"
#include "core/graph/line_reader.h"

namespace kgserve {

absl::Status ForEachLabelIn(const std::string& path, const std::string& encoding,
                            LabelVisitor visit) {
  LineReader lines(path, encoding);
  lines.Commit();
  FieldSplitter splitter('\t');
  for (std::string_view line; lines.Next(line);) {
    KG_RETURN_IF_ERROR(splitter.Split(line).status());
    if (splitter.filled().size() > 1)
      return lines.At(lines.number(),
                      InvalidArgument("want one label a line, got {}", Quoted(line)));
    if (!splitter.filled().empty()) KG_RETURN_IF_ERROR(visit(std::string(splitter.filled()[0])));
  }
  return lines.status();
}

}  // namespace kgserve
