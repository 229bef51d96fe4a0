#include "core/graph/fields.h"

#include <algorithm>

namespace kgserve {
namespace {

// Quotes in any arrangement that a spreadsheet would not write are text.
void Unquote(std::string& field) {
  if (field.size() < 2 || field.front() != '"' || field.back() != '"') return;
  std::string text;
  for (size_t i = 1; i + 1 < field.size(); ++i) {
    if (field[i] == '"' && (++i + 1 == field.size() || field[i] != '"')) return;
    text += field[i];
  }
  field = Trim(text);
}

}  // namespace

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    if (text.starts_with(' ')) text.remove_prefix(1);
    if (text.ends_with(' ')) text.remove_suffix(1);
    if (text.starts_with(kNoBreakSpace)) text.remove_prefix(2);
    if (text.ends_with(kNoBreakSpace)) text.remove_suffix(2);
  }
  return text;
}

int SplitFields(std::string_view line, std::vector<std::string>& fields) {
  int filled = 0;
  int count = 0;
  for (size_t begin = 0; begin <= line.size();) {
    const size_t end = std::min(line.find('\t', begin), line.size());
    if (count == std::ssize(fields)) fields.emplace_back();
    std::string& field = fields[count++];
    field = Trim(line.substr(begin, end - begin));
    Unquote(field);
    if (!field.empty()) filled = count;
    begin = end + 1;
  }
  return filled;
}

}  // namespace kgserve
