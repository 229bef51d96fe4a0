#include "core/graph/table_reader.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "fmt/format.h"

namespace kgserve {
namespace {

using Record = Sample::Record;
using Columns = std::array<int, 3>;  // Where each role stands, or -1.

constexpr Columns kNoColumns = {-1, -1, -1};
// A header is looked for among this many records.
constexpr size_t kMostTitles = 30;
// Longer cells are not worth a closer look.
constexpr size_t kLongestName = 32;

// The names that a header may give to each role, in lower case.
constexpr std::array<std::array<std::string_view, 13>, 3> kColumnNames = {{
    {"head", "subject", "source", "start", "from", "h", "s", "sub", "subj", "src", "e1", "entity1",
     "node1"},
    {"relation", "predicate", "relationship", "property", "edge", "r", "p", "rel", "pred", "type",
     "label", "edgetype", "relationtype"},
    {"tail", "object", "target", "end", "to", "t", "o", "obj", "dst", "destination", "e2",
     "entity2", "node2"},
}};

// The first column that names each role, if all three are named.
template <typename Fields>
std::optional<Columns> NamedColumns(const Fields& fields) {
  Columns columns = kNoColumns;
  for (int column = static_cast<int>(fields.size()) - 1; column >= 0; --column) {
    if (const std::optional<int> role = RoleNamed(fields[column])) columns[*role] = column;
  }
  return std::ranges::count(columns, -1) == 0 ? std::optional(columns) : std::nullopt;
}

std::optional<int> Position(const std::string& column) {
  int position = 0;
  return absl::SimpleAtoi(column, &position) && position >= 0 ? std::optional(position - 1)
                                                              : std::nullopt;
}

std::vector<int> ColumnsCalled(const std::string& name, const Record& header) {
  std::vector<int> columns;
  for (int column = 0; column < std::ssize(header.fields); ++column) {
    const std::string& cell = header.fields[column];
    const size_t marks = column == 0 ? std::min(cell.find_first_not_of("# "), cell.size()) : 0;
    if (absl::EqualsIgnoreCase(cell, name) || absl::EqualsIgnoreCase(cell.substr(marks), name))
      columns.push_back(column);
  }
  return columns;
}

template <typename Fields>
std::string Listed(const Fields& fields) {
  return Quoted(fmt::format("{}", fmt::join(fields, ", ")));
}

class TableReader {
 public:
  TableReader(const Sample& sample, ReadOptions options, FileLayout& layout)
      : sample_(sample), options_(std::move(options)), layout_(layout) {
    for (const Record& record : sample.records) {
      if (!record.comment) rows_.push_back(&record);
    }
  }

  // Works out, from the sample, where the data begins and which column is which.
  absl::Status Plan() {
    KG_RETURN_IF_ERROR(FindHeader());
    std::map<size_t, int> widths;
    for (const Record* row : rows_) ++widths[row->fields.size()];
    const auto usual =
        std::ranges::max_element(widths, {}, [](auto& entry) { return entry.second; });
    width_ = std::max<size_t>(
        3, header_ != nullptr ? header_->fields.size() : (widths.empty() ? 0 : usual->first));

    if (options_.columns.empty()) {
      KG_RETURN_IF_ERROR(GuessColumns());
    } else if (std::ranges::all_of(options_.columns,
                                   [](auto& column) { return Position(column).has_value(); })) {
      // Positions count in the rows, which may have more fields than their header: R's do.
      size_t narrowest = rows_.empty() ? 0 : rows_[0]->width;
      for (const Record* row : rows_) narrowest = std::min(narrowest, row->width);
      width_ = std::max(
          {width_, narrowest, header_ != nullptr || widths.empty() ? 0 : widths.rbegin()->first});
    }
    KG_RETURN_IF_ERROR(Resolve("--columns", options_.columns, {3}, labels_));
    KG_RETURN_IF_ERROR(Resolve("--name-columns", options_.name_columns, {2, 3}, names_));
    return Resolve("--type-columns", options_.type_columns, {2}, types_);
  }

  absl::Status Take(const FieldSplitter& record, int64_t line, RowVisitor visit) {
    const std::span<const std::string_view> filled = record.filled();
    if (line == start_) return absl::OkStatus();
    KG_ASSIGN_OR_RETURN(const bool header, line > start_ ? TakeHeader(filled) : false);
    if (header || line < start_ || record.IsComment()) {
      ++(header ? layout_.later_headers : (record.IsComment() ? layout_.comments : layout_.titles));
      return absl::OkStatus();
    }

    // A row with too many fields may have a delimiter in a label, which would shift the rest.
    const std::span<const std::string_view> fields = record.fields();
    const bool stray = !std::ranges::all_of(
        gaps_, [&](size_t gap) { return gap >= fields.size() || fields[gap].empty(); });
    if (filled.size() > width_ || std::ssize(fields) <= std::ranges::max(labels_) || stray) {
      return InvalidArgument(
          "want {} fields separated by {}{}, got {} in {}{}", width_, sample_.format->description,
          width_ == 3 ? " (head, relation, tail)" : "", filled.size(), Listed(filled),
          stray || (!rows_.empty() && line == rows_[0]->line && filled.size() > width_)
              ? "; to ignore other columns, pick three by position with --columns"
              : "");
    }
    TripleRow row = {Pick(fields, labels_)};
    if (names_[0] >= 0) row.names = Pick(fields, names_);
    if (types_[0] >= 0) row.types = Pick(fields, types_);
    if (sample_.format->delimiter != '\t') {
      for (const Cells& cells : {row.labels, row.names, row.types}) {
        for (const std::string_view cell : cells) {
          if (std::ranges::any_of(cell, [](char c) { return c == '\t' || c == '\n'; }))
            return InvalidArgument("{} has a tab or a line break in it", Quoted(cell));
        }
      }
    }
    return visit(row);
  }

 private:
  static Cells Pick(std::span<const std::string_view> fields, const Columns& columns) {
    Cells cells;
    for (int role = 0; role < 3; ++role) {
      if (static_cast<size_t>(columns[role]) < fields.size()) cells[role] = fields[columns[role]];
    }
    return cells;
  }

  absl::Status FindHeader() {
    std::vector<std::string> wanted;
    for (const auto* list : {&options_.columns, &options_.name_columns, &options_.type_columns})
      std::ranges::copy_if(*list, std::back_inserter(wanted), [](auto& c) { return !Position(c); });
    const auto is_header = [&](const Record& record) {
      if (wanted.empty()) return NamedColumns(record.fields).has_value();
      return std::ranges::none_of(wanted,
                                  [&](auto& name) { return ColumnsCalled(name, record).empty(); });
    };
    const auto top =
        std::span(sample_.records).first(std::min(kMostTitles, sample_.records.size()));
    const auto first_row =
        std::ranges::find_if(rows_, [](const Record* row) { return row->fields.size() >= 3; });
    if (const auto found = std::ranges::find_if(top, is_header);
        found != top.end() && options_.header != false) {
      if (!wanted.empty() || !FactsPrecede(*found)) header_ = &*found;
    }
    if (header_ == nullptr && !wanted.empty()) {
      const bool usual = std::ranges::any_of(
          top, [](const Record& record) { return NamedColumns(record.fields).has_value(); });
      if (options_.companion && (usual || NamedColumns(options_.columns) == Columns{0, 1, 2})) {
        options_.columns.clear();
        return FindHeader();
      }
      return InvalidArgument(
          "no header has the columns {}{}", Listed(wanted),
          first_row == rows_.end() ? "" : "; the first row is " + Listed((*first_row)->fields));
    }
    if (header_ == nullptr && options_.header == true && first_row != rows_.end()) {
      // A header may itself begin with "#".
      const Record* above = *first_row == sample_.records.data() ? nullptr : *first_row - 1;
      header_ =
          above != nullptr && above->comment && above->fields.size() == (*first_row)->fields.size()
              ? above
              : *first_row;
    }
    layout_.named = !wanted.empty();
    if (header_ == nullptr) return absl::OkStatus();
    layout_.header = true;
    start_ = header_->line;
    std::erase_if(rows_, [&](const Record* row) { return row->line <= start_; });
    return absl::OkStatus();
  }

  // A title may have three fields by chance, but its second does not come again as a relation does.
  bool FactsPrecede(const Record& header) const {
    return std::ranges::any_of(rows_, [&](const Record* above) {
      if (above->line >= header.line || above->fields.size() != 3) return false;
      const std::string& relation = above->fields[1];
      return !relation.empty() && (sample_.format->delimiter == '\t' ||
                                   std::ranges::any_of(rows_, [&](const Record* row) {
                                     return row != above &&
                                            std::ranges::count(row->fields, relation) > 0;
                                   }));
    });
  }

  // Without --columns, exactly three may have anything in them.
  absl::Status GuessColumns() {
    std::vector<int> used;
    for (size_t column = 0; column < width_; ++column) {
      const auto fills = [&](const Record* row) {
        return row != nullptr && column < row->fields.size() && !row->fields[column].empty();
      };
      if (width_ == 3 || fills(header_) || std::ranges::any_of(rows_, fills)) {
        used.push_back(static_cast<int>(column));
      } else {
        gaps_.push_back(column);
      }
    }
    const std::optional<Columns> named =
        header_ != nullptr ? NamedColumns(header_->fields) : std::nullopt;
    if (used.size() != 3) {
      const std::vector<std::string>& cells = (header_ != nullptr ? header_ : rows_[0])->fields;
      const bool plain = named && std::ranges::count_if(cells, [](auto& cell) {
                                    return RoleNamed(cell).has_value();
                                  }) == 3;
      const auto name = [&](int role) {
        return plain ? cells[(*named)[role]] : absl::AsciiStrToUpper(std::string(kRoles[role]));
      };
      return InvalidArgument(
          "there are {} columns, as in {}; pick three, by name or by position from 1, with "
          "--columns {},{},{}",
          used.size(), Listed(cells), name(0), name(1), name(2));
    }
    layout_.named = named.has_value();
    labels_ = named.value_or(Columns{used[0], used[1], used[2]});
    return absl::OkStatus();
  }

  absl::Status Resolve(std::string_view flag, const std::vector<std::string>& given,
                       std::initializer_list<size_t> sizes, Columns& columns) {
    if (given.empty()) return absl::OkStatus();
    if (std::ranges::count(sizes, given.size()) == 0)
      return InvalidArgument("{} takes {} columns, not {}", flag, fmt::join(sizes, " or "),
                             given.size());
    for (size_t i = 0; i < given.size(); ++i) {
      const std::optional<int> position = Position(given[i]);
      const std::vector<int> found =
          position ? std::vector{*position} : ColumnsCalled(given[i], *header_);
      if (found[0] < 0) return InvalidArgument("{}: positions count from 1", flag);
      if (found.size() > 1)
        return InvalidArgument("{}: two columns are called {}; give a position", flag,
                               Quoted(given[i]));
      if (found[0] >= static_cast<int>(width_))
        return InvalidArgument("{}: there are only {} columns", flag, width_);
      if (std::ranges::count(columns, found[0]) > 0)
        return InvalidArgument("{} has {} twice", flag, Quoted(given[i]));
      columns[given.size() == 2 ? 2 * i : i] = found[0];
    }
    return absl::OkStatus();
  }

  // Files that were joined have headers further down, each with its own order of columns. There,
  // short names such as "s", "p" and "o" are data, unless the file began with a header.
  absl::StatusOr<bool> TakeHeader(std::span<const std::string_view> fields) {
    if (header_ != nullptr && std::ranges::equal(fields, header_->fields)) return true;
    if (fields.size() != 3 || width_ != 3 || !options_.columns.empty() || options_.header == false)
      return false;
    if (!RoleNamed(fields[0])) return false;
    const std::optional<Columns> named = NamedColumns(fields);
    if (!named ||
        (!layout_.header && std::ranges::max(fields, {}, &std::string_view::size).size() <= 2))
      return false;
    if (!layout_.header && *named != labels_) {
      return InvalidArgument(
          "{} may be a fact, or a header that changes the order of the columns; pass --no-header "
          "if it is a fact, "
          "and otherwise give the file a header at the top too",
          Listed(fields));
    }
    labels_ = *named;
    header_ = nullptr;  // If it comes again, its order must too.
    return true;
  }

  const Sample& sample_;
  ReadOptions options_;
  FileLayout& layout_;
  std::vector<const Record*> rows_;  // Of the sample: those below the header, without comments.
  const Record* header_ = nullptr;
  int64_t start_ = 0;  // The header's line.
  size_t width_ = 3;
  std::vector<size_t> gaps_;  // Columns that must stay empty.
  Columns labels_ = kNoColumns;
  Columns names_ = kNoColumns;
  Columns types_ = kNoColumns;
};

}  // namespace

std::optional<int> RoleNamed(std::string_view cell) {
  if (cell.size() > kLongestName) return std::nullopt;
  std::array<char, kLongestName> letters;
  size_t size = 0;
  int digits = 0;
  for (const char c : cell) {
    // This is asked of every row, and most labels are told from a name by their digits.
    if (absl::ascii_isdigit(c) && ++digits > 1) return std::nullopt;
    if (!absl::ascii_ispunct(c) && c != ' ') letters[size++] = absl::ascii_tolower(c);
  }
  std::string_view name(letters.data(), size);
  for (const std::string_view suffix : {"id", "name", "label", "entity"}) {
    if (name.size() > suffix.size() && name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  for (int role = 0; role < 3; ++role) {
    if (std::ranges::count(kColumnNames[role], name) > 0) return role;
  }
  return std::nullopt;
}

absl::Status ReadTable(LineReader& lines, const Sample& sample, const ReadOptions& options,
                       RowVisitor visit, FileLayout& layout) {
  TableReader reader(sample, options, layout);
  KG_RETURN_IF_ERROR(WithContext(lines.name(), reader.Plan()));
  return ForEachRecord(lines, *sample.format, [&](const FieldSplitter& record, int64_t line) {
    return reader.Take(record, line, visit);
  });
}

}  // namespace kgserve
