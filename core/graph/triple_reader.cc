#include "core/graph/triple_reader.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/fields.h"
#include "core/graph/line_reader.h"

namespace kgserve {
namespace {

constexpr std::array<std::string_view, 3> kRoles = {"head", "relation", "tail"};

// The names that a header may give to each role, in lower case.
constexpr std::array<std::array<std::string_view, 13>, 3> kColumnNames = {{
    {"head", "subject", "source", "start", "from", "h", "s", "sub", "subj", "src", "e1", "entity1",
     "node1"},
    {"relation", "predicate", "relationship", "property", "edge", "r", "p", "rel", "pred", "type",
     "label", "edgetype", "relationtype"},
    {"tail", "object", "target", "end", "to", "t", "o", "obj", "dst", "destination", "e2",
     "entity2", "node2"},
}};

// The role that a header's cell names. "# Head ID", "?head" and "head_label" are forms of "head".
std::optional<int> RoleNamed(std::string_view cell) {
  std::string name = absl::AsciiStrToLower(std::string(cell));
  std::erase_if(name, [](char c) { return absl::ascii_ispunct(c) || c == ' '; });
  for (const std::string_view suffix : {"id", "name", "label", "entity"}) {
    if (name.size() > suffix.size() && name.ends_with(suffix))
      name.resize(name.size() - suffix.size());
  }
  for (int role = 0; role < 3; ++role) {
    if (std::ranges::count(kColumnNames[role], name) > 0) return role;
  }
  return std::nullopt;
}

class TripleParser {
 public:
  absl::Status Parse(std::string_view line) {
    const int count = SplitFields(line, fields_);
    // "#" may begin a label, so only a line with nothing in other columns is a comment.
    if (count == 0 || (count == 1 && fields_[0].starts_with('#'))) return absl::OkStatus();
    if (count != 3) {
      return InvalidArgument("want 3 fields separated by tabs (head, relation, tail), got {} in {}",
                             count, Quoted(line));
    }
    auto& [entities, relations] = graph_.labels;
    // A header never becomes a relation, so a row with a familiar one needs no closer look.
    int relation = relations.Find(Field(1));
    if (relation == kUnknown && TakeHeader()) return absl::OkStatus();
    for (int role = 0; role < 3; ++role) {
      if (Field(role).empty()) return InvalidArgument("the {} is empty", kRoles[role]);
    }
    if (relation == kUnknown) relation = relations.Add(Field(1));
    graph_.triples.push_back({entities.Add(Field(0)), relation, entities.Add(Field(2))});
    return absl::OkStatus();
  }

  absl::Status Check() const {
    const std::vector<Triple>& triples = graph_.triples;
    if (triples.empty()) return InvalidArgument("the file has no triples");

    // A header in the user's own words, such as "drug, relation, disease", is a first row that has
    // one of our names and whose relation never comes again. Which column is which would be a
    // guess.
    const auto& [entities, relations] = graph_.labels;
    const auto [head, relation, tail] = triples[0];
    const auto repeats = [](const Triple& triple) { return triple.relation == 0; };
    const std::array cells = {entities[head], relations[relation], entities[tail]};
    const auto is_name = [](std::string_view cell) { return cell.size() > 2 && RoleNamed(cell); };
    if (!has_header_ && triples.size() > 1 && std::ranges::any_of(cells, is_name) &&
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

  // Files that were joined have headers further down, each with its own order of columns. There,
  // short names such as "s", "p" and "o" are data, unless the file began with a header.
  bool TakeHeader() {
    std::array<int, 3> columns = {-1, -1, -1};
    for (int column = 0; column < 3; ++column) {
      if (const std::optional<int> role = RoleNamed(fields_[column])) columns[*role] = column;
    }
    if (std::ranges::count(columns, -1) > 0) return false;
    const bool spelt_out = std::max({fields_[0].size(), fields_[1].size(), fields_[2].size()}) > 2;
    if (!graph_.triples.empty() && !has_header_ && !spelt_out) return false;
    has_header_ |= graph_.triples.empty();
    columns_ = columns;
    return true;
  }

  Graph graph_;
  std::vector<std::string> fields_;
  std::array<int, 3> columns_ = {0, 1, 2};  // Where each role stands.
  bool has_header_ = false;                 // Above the first triple.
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
