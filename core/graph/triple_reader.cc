#include "core/graph/triple_reader.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/line_reader.h"

namespace kgserve {
namespace {

constexpr std::array<std::string_view, 3> kRoles = {"head", "relation", "tail"};

// The names that a header may give to each role, in lower case.
constexpr std::array<std::array<std::string_view, 8>, 3> kColumnNames = {{
    {"head", "subject", "source", "from", "h", "s", "src", "entity1"},
    {"relation", "predicate", "relationship", "edge", "r", "p", "rel", "type"},
    {"tail", "object", "target", "to", "t", "o", "dst", "entity2"},
}};

// Drops spaces at both ends, including the no-break ones that come with text pasted from the web.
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

// Undoes a spreadsheet's quoting, using `storage`. Quotes in any other arrangement are text.
std::string_view Unquote(std::string_view field, std::string& storage) {
  if (field.size() < 2 || field.front() != '"' || field.back() != '"') return field;
  storage.clear();
  for (size_t i = 1; i + 1 < field.size(); ++i) {
    if (field[i] == '"' && (++i + 1 == field.size() || field[i] != '"')) return field;
    storage += field[i];
  }
  return Trim(storage);
}

// The role that a header's cell names. "# Head ID" and "head_label" are forms of "head".
std::optional<int> RoleNamed(std::string_view cell) {
  std::string name = absl::AsciiStrToLower(std::string(cell));
  std::erase_if(name, [](char c) { return c == '#' || c == '_' || c == ' '; });
  for (const std::string_view suffix : {"id", "name", "label", "entity"}) {
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  }
  for (int role = 0; role < 3; ++role) {
    if (std::ranges::count(kColumnNames[role], name) > 0) return role;
  }
  return std::nullopt;
}

class TripleParser {
 public:
  absl::Status Parse(std::string_view line) {
    const int count = Split(line);
    if (count == 0) return absl::OkStatus();
    if (count == 3 && TakeHeader()) return absl::OkStatus();
    // "#" may begin a label, so only a line that cannot be a triple is a comment.
    if (count != 3 && fields_[0].starts_with('#')) return absl::OkStatus();
    if (count != 3) {
      return InvalidArgument("want 3 fields separated by tabs (head, relation, tail), got {} in {}",
                             count, Quoted(line));
    }
    for (int role = 0; role < 3; ++role) {
      if (Field(role).empty()) return InvalidArgument("the {} is empty", kRoles[role]);
    }
    graph_.triples.push_back({graph_.labels.entities.Add(Field(0)),
                              graph_.labels.relations.Add(Field(1)),
                              graph_.labels.entities.Add(Field(2))});
    return absl::OkStatus();
  }

  absl::Status Check() const {
    const std::vector<Triple>& triples = graph_.triples;
    if (triples.empty()) return InvalidArgument("the file has no triples");

    // A header in the user's own words, such as "drug, relation, disease", is a first row that has
    // one of our names and whose labels never come again. Which column is which would be a guess.
    const auto& [entities, relations] = graph_.labels;
    const auto [head, relation, tail] = triples[0];
    const auto repeats = [&, last = tail](const Triple& t) {
      return t.relation == 0 || std::min(t.head, t.tail) <= last;
    };
    const std::array cells = {entities[head], relations[relation], entities[tail]};
    const auto is_name = [](std::string_view cell) { return cell.size() > 1 && RoleNamed(cell); };
    if (header_[0].empty() && triples.size() > 1 && std::ranges::any_of(cells, is_name) &&
        std::none_of(triples.begin() + 1, triples.end(), repeats)) {
      return InvalidArgument(
          "the first row ({}, {}, {}) may be a header; name the columns head, relation and tail, "
          "or, "
          "if it is a fact, put a line with those three names above it",
          Quoted(cells[0]), Quoted(cells[1]), Quoted(cells[2]));
    }
    return absl::OkStatus();
  }

  Graph Finish() && {
    std::sort(graph_.triples.begin(), graph_.triples.end());
    graph_.triples.erase(std::unique(graph_.triples.begin(), graph_.triples.end()),
                         graph_.triples.end());
    return std::move(graph_);
  }

 private:
  std::string_view Field(int role) const { return fields_[columns_[role]]; }

  // Fills `fields_`, and returns how many the line has, less any empty ones after the third.
  int Split(std::string_view line) {
    int count = 0;
    int last_filled = 0;
    for (size_t begin = 0; begin <= line.size(); ++count) {
      const size_t end = std::min(line.find('\t', begin), line.size());
      const std::string_view field = Trim(line.substr(begin, end - begin));
      if (count < 3) fields_[count] = Unquote(field, unquoted_[count]);
      if (!field.empty() && field != "\"\"") last_filled = count + 1;
      begin = end + 1;
    }
    return last_filled == 0 ? 0 : std::max(last_filled, std::min(count, 3));
  }

  // A header comes before the first triple, and may be repeated where files were joined.
  bool TakeHeader() {
    if (!graph_.triples.empty()) return std::ranges::equal(fields_, header_);
    std::array<int, 3> columns = {-1, -1, -1};
    for (int column = 0; column < 3; ++column) {
      if (const std::optional<int> role = RoleNamed(fields_[column])) columns[*role] = column;
    }
    if (std::ranges::count(columns, -1) > 0) return false;
    columns_ = columns;
    std::ranges::copy(fields_, header_.begin());
    return true;
  }

  Graph graph_;
  std::array<std::string_view, 3> fields_;
  std::array<std::string, 3> unquoted_;
  std::array<std::string, 3> header_;
  std::array<int, 3> columns_ = {0, 1, 2};  // Where each role stands.
};

}  // namespace

absl::StatusOr<Graph> ReadGraph(const std::string& path) {
  TripleParser parser;
  KG_RETURN_IF_ERROR(ForEachLine(path, [&](std::string_view line) { return parser.Parse(line); }));
  KG_RETURN_IF_ERROR(WithContext(path, parser.Check()));
  return std::move(parser).Finish();
}

absl::StatusOr<std::vector<Triple>> ReadTriples(const std::string& path, const Labels& labels) {
  KG_ASSIGN_OR_RETURN(Graph graph, ReadGraph(path));
  for (Triple& triple : graph.triples) {
    triple = {labels.entities.Find(graph.labels.entities[triple.head]),
              labels.relations.Find(graph.labels.relations[triple.relation]),
              labels.entities.Find(graph.labels.entities[triple.tail])};
  }
  return std::move(graph.triples);
}

}  // namespace kgserve
