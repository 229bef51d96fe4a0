#include "client/table.h"

#include <algorithm>

#include "core/base/text.h"
#include "fmt/compile.h"

namespace kgserve {
namespace {

size_t Characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

// A spreadsheet runs a cell that begins like a formula, quoted or not. Some also split at
// semicolons.
void AppendCsv(std::string_view text, std::string& out) {
  const bool formula =
      !text.empty() && std::string_view("=+-@\t\r").find(text[0]) != std::string_view::npos;
  if (!formula && std::ranges::none_of(text, [](uint8_t c) {
        return c == ',' || c == '"' || c == ';' || c < ' ' || c >= 0x7f;
      })) {
    out += text;
    return;
  }
  out += formula ? "\"'" : "\"";
  for (const char c : Printable(text)) out.append(c == '"' ? 2 : 1, c);
  out += '"';
}

}  // namespace

Table& Table::Text(std::string_view text) {
  cells_.push_back({std::string(text)});
  return *this;
}

Table& Table::Count(int64_t count) { return Text(std::to_string(count)); }

Table& Table::Number(std::optional<float> number, int decimals) {
  cells_.push_back({"", number, decimals});
  return *this;
}

void Table::Remark(std::string_view text) {
  remarks_[cells_.size()] += "        " + Printable(text) + "\n";
}

std::string Table::AsText() const {
  const size_t count = columns_.size();
  std::vector<std::string> texts;
  for (size_t column = 0; column < count; ++column) texts.push_back(Title(column));
  std::vector<size_t> widths(count);
  for (size_t i = 0; const auto& [text, number, decimals] : cells_) {
    const std::string& shown =
        texts.emplace_back(number ? fmt::format("{:.{}f}", *number, decimals) : Printable(text));
    const size_t column = i++ % count;
    if (!shown.empty())
      widths[column] = std::max({widths[column], Characters(shown), texts[column].size()});
  }
  if (cells_.empty()) return "(none)\n";
  std::string out;
  for (size_t i = 0; i < texts.size(); ++i) {
    const size_t column = i % count;
    if (widths[column] > 0) {
      const std::string padding(widths[column] - Characters(texts[i]), ' ');
      out += (Numeric(column) ? padding + texts[i] : texts[i] + padding) + "  ";
    }
    if (column + 1 == count) out.erase(out.find_last_not_of(' ') + 1) += '\n';
    if (const auto remark = remarks_.find(i + 1 - count); remark != remarks_.end())
      out += remark->second;
  }
  return out;
}

std::string Table::CsvHeader() const {
  std::string out;
  for (size_t column = 0; column < columns_.size(); ++column)
    out += Title(column) + (column + 1 < columns_.size() ? ',' : '\n');
  return out;
}

std::string Table::CsvRows() const {
  std::string out;
  for (size_t column = 0; const Cell& cell : cells_) {
    cell.number ? static_cast<void>(
                      fmt::format_to(std::back_inserter(out), FMT_COMPILE("{}"), *cell.number))
                : AppendCsv(cell.text, out);
    column = column + 1 == columns_.size() ? 0 : column + 1;
    out += column == 0 ? '\n' : ',';
  }
  return out;
}

}  // namespace kgserve
