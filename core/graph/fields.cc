#include "core/graph/fields.h"

#include <csv.h>

#include <algorithm>
#include <optional>

#include "absl/strings/str_replace.h"
#include "core/base/status.h"
#include "core/graph/line_reader.h"

namespace kgserve {
namespace {

// Whether the text begins with a run of "#" that stands as a word by itself.
bool HasCommentMark(std::string_view text) {
  return text.starts_with('#') &&
         text.find_first_not_of('#') >= std::min(text.find(' '), text.size());
}

// Where a field that opens with a quote at `begin` would end, if the quotes are around all of it.
std::optional<size_t> EndOfQuotedWords(std::string_view line, size_t begin) {
  for (size_t at = begin + 1; (at = line.find('"', at)) != line.npos; at += 2) {
    if (at + 1 == line.size() || line[at + 1] == ' ') return at + 1;
    if (line[at + 1] != '"') break;
  }
  return std::nullopt;
}

}  // namespace

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    if (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
    if (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
    if (text.starts_with(kNoBreakSpace)) text.remove_prefix(2);
    if (text.ends_with(kNoBreakSpace)) text.remove_suffix(2);
  }
  return text;
}

FieldSplitter::FieldSplitter(char delimiter) : delimiter_(delimiter) {
  if (delimiter == '\t' || delimiter == ' ') return;
  csv_ = std::make_unique<csv_parser>();
  csv_init(csv_.get(), CSV_STRICT);
  csv_set_delim(csv_.get(), delimiter);
}

FieldSplitter::~FieldSplitter() {
  if (csv_ != nullptr) csv_free(csv_.get());
}

absl::StatusOr<bool> FieldSplitter::Split(std::string_view line) {
  if (open_) return SplitQuoted(line);
  fields_.clear();
  marked_ = Trim(line).starts_with('#');
  if (!copies_.empty()) copies_.clear();
  // A comment may have stray quotes, and is then one field.
  if (delimiter_ != '\t' && HasCommentMark(line) && line.find('"') != line.npos) {
    fields_.push_back(line);
    return true;
  }
  for (size_t begin = 0; begin <= line.size();) {
    size_t end = std::min(line.find(delimiter_, begin), line.size());
    if (delimiter_ == ' ' && line.substr(begin).starts_with('"'))
      end = EndOfQuotedWords(line, begin).value_or(end);
    std::string_view field = Trim(line.substr(begin, end - begin));
    if (field.starts_with('"')) {
      if (csv_ != nullptr) {
        fields_.clear();
        open_bytes_ = 0;
        return SplitQuoted(line);
      }
      field = Unquoted(field);
    }
    if (delimiter_ != ' ' || !field.empty()) fields_.push_back(field);
    begin = end + 1;
  }
  return true;
}

absl::StatusOr<bool> FieldSplitter::SplitQuoted(std::string_view line) {
  const auto take_field = [](void* text, size_t size, void* self) {
    auto& splitter = *static_cast<FieldSplitter*>(self);
    splitter.fields_.push_back(
        Trim(splitter.copies_.emplace_back(std::string_view(static_cast<char*>(text), size))));
  };
  const auto end_record = [](int /*last*/, void* self) {
    static_cast<FieldSplitter*>(self)->open_ = false;
  };
  open_ = true;
  open_bytes_ += line.size() + 1;
  for (const std::string_view part : {line, std::string_view("\n")}) {
    if (open_bytes_ > kMaxLineBytes || csv_parse(csv_.get(), part.data(), part.size(), take_field,
                                                 end_record, this) != part.size()) {
      csv_fini(csv_.get(), nullptr, nullptr, nullptr);
      open_ = false;
      return InvalidArgument(
          "a quote is not closed, or stands inside a field without being doubled");
    }
  }
  return !open_;
}

// Quotes in any arrangement that a spreadsheet would not write are text.
std::string_view FieldSplitter::Unquoted(std::string_view field) {
  if (field.size() < 2 || field.back() != '"') return field;
  std::string& text = copies_.emplace_back();
  for (size_t i = 1; i + 1 < field.size(); ++i) {
    if (field[i] == '"' && (++i + 1 == field.size() || field[i] != '"')) return field;
    text += field[i];
  }
  return Trim(text);
}

std::span<const std::string_view> FieldSplitter::filled() const {
  std::span<const std::string_view> fields = fields_;
  while (!fields.empty() && fields.back().empty()) fields = fields.first(fields.size() - 1);
  return fields;
}

bool FieldSplitter::IsComment() const {
  const std::span<const std::string_view> fields = filled();
  if (fields.empty()) return false;
  if (fields[0].starts_with('#'))
    return fields.size() == 1 || (delimiter_ != '\t' && marked_ && HasCommentMark(fields[0]));
  return std::ranges::all_of(fields, [](std::string_view field) {
    return field.empty() ||
           (field.size() > 2 && field.find_first_not_of("-=:") == std::string_view::npos);
  });
}

std::string AsTabField(std::string_view label) {
  std::string field(label);
  if (!label.starts_with('"')) return field;
  return '"' + absl::StrReplaceAll(field, {{"\"", "\"\""}}) + '"';
}

}  // namespace kgserve
