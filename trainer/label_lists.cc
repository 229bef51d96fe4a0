#include "trainer/label_lists.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/line_reader.h"

namespace kgserve {
namespace {

using List = std::vector<std::string_view>;

absl::StatusOr<PackedLabels> ReadLines(const std::string& path) {
  PackedLabels lines;
  KG_RETURN_IF_ERROR(ForEachLine(path, [&](std::string_view line) {
    lines.Append(line);
    return absl::OkStatus();
  }));
  while (lines.size() > 0 && lines[lines.size() - 1].empty()) lines.offsets.pop_back();
  return lines;
}

absl::StatusOr<Vocabulary> Number(const List& list, const std::string& path) {
  Vocabulary labels;
  for (int row = 0; row < std::ssize(list); ++row) {
    if (list[row].empty()) return InvalidArgument("{}: row {} has no label", path, row);
    if (const int first = labels.Add(list[row]); first != row)
      return InvalidArgument("{}: rows {} and {} are both {}", path, first, row, Quoted(list[row]));
  }
  return labels;
}

// The labels in order of row, if the numbers at that end of the lines are each row's, once.
std::optional<List> ByNumber(const PackedLabels& lines, bool number_first) {
  constexpr std::string_view kDigits = "0123456789";
  List labels(lines.size());
  std::optional<char> delimiter;
  for (int i = 0; i < lines.size(); ++i) {
    const std::string_view line = lines[i];
    const size_t cut =
        number_first ? line.find_first_not_of(kDigits) : line.find_last_not_of(kDigits);
    if (cut == std::string_view::npos || line[cut] != (delimiter = delimiter.value_or(line[cut])))
      return std::nullopt;
    const std::string_view number = number_first ? line.substr(0, cut) : line.substr(cut + 1);
    size_t row = labels.size();
    std::from_chars(number.data(), number.data() + number.size(), row);
    if (row >= labels.size() || labels[row].data() != nullptr) return std::nullopt;
    labels[row] = number_first ? line.substr(cut + 1) : line.substr(0, cut);
  }
  return labels;
}

}  // namespace

absl::StatusOr<Vocabulary> ReadLabelList(const std::string& path) {
  KG_ASSIGN_OR_RETURN(const PackedLabels lines, ReadLines(path));
  List labels;
  for (int i = 0; i < lines.size(); ++i) labels.push_back(lines[i]);
  return Number(labels, path);
}

absl::StatusOr<Vocabulary> ReadIdMap(const std::string& path) {
  KG_ASSIGN_OR_RETURN(const PackedLabels lines, ReadLines(path));
  const std::optional<List> first = ByNumber(lines, true);
  const std::optional<List> last = ByNumber(lines, false);
  if (!first && !last)
    return InvalidArgument("{}: want each row's number, from 0, and its label on each line", path);
  // The programs themselves write the number first, and the rows in order.
  if (first && last &&
      !std::ranges::is_sorted(*first, {}, [](std::string_view label) { return label.data(); }))
    return InvalidArgument(
        "{}: either column may be the row's number; put that first, and sort by it", path);
  return Number(first ? *first : *last, path);
}

}  // namespace kgserve
