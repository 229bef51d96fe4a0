#include "core/graph/triple_reader.h"

#include <algorithm>
#include <numeric>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/descriptions.h"
#include "core/graph/table_reader.h"

namespace kgserve {
namespace {

// How many different labels stand in each column, and in both the first and the last.
struct Variety {
  std::array<int, 3> distinct = {};
  int at_both_ends = 0;
};

Variety VarietyOf(std::span<const Triple> triples, const Labels& labels) {
  std::vector<uint8_t> ends(labels.entities.size());
  std::vector<uint8_t> relations(labels.relations.size());
  for (const auto [head, relation, tail] : triples) {
    ends[head] |= 1;
    ends[tail] |= 2;
    relations[relation] = 1;
  }
  const auto count = [](const auto& marks, int mark) {
    return static_cast<int>(std::ranges::count(marks, mark));
  };
  const int both = count(ends, 3);
  return {{count(ends, 1) + both, count(relations, 1), count(ends, 2) + both}, both};
}

Cells CellsOf(const Triple& triple, const Labels& labels) {
  return {labels.entities[triple.head], labels.relations[triple.relation],
          labels.entities[triple.tail]};
}

// A header in the user's own words, or a footer, is a row whose relation is in no other. It either
// has one of the usual names, or shares nothing at all with a file of regular facts.
bool StandsApart(const Triple& row, std::span<const Triple> triples, const Labels& labels,
                 bool by_name) {
  const auto any_other = [&](const auto& holds) {
    return std::ranges::any_of(triples, [&](const Triple& t) { return t != row && holds(t); });
  };
  if (triples.size() == 1 || any_other([&](const Triple& t) { return t.relation == row.relation; }))
    return false;
  if (by_name && std::ranges::any_of(CellsOf(row, labels), [](std::string_view cell) {
        return cell.size() > 2 && RoleNamed(cell);
      }))
    return true;
  return std::ssize(triples) > 2 * int64_t{VarietyOf(triples, labels).distinct[1]} &&
         !any_other([&](const Triple& t) {
           return t.head == row.head || t.head == row.tail || t.tail == row.head ||
                  t.tail == row.tail;
         });
}

absl::Status CheckEnds(std::span<const Triple> triples, const Labels& labels,
                       const FileLayout& layout, const ReadOptions& options) {
  const auto shown = [&](const Triple& row) {
    const Cells cells = CellsOf(row, labels);
    return fmt::format("({}, {}, {})", Quoted(cells[0]), Quoted(cells[1]), Quoted(cells[2]));
  };
  if (options.header == false) return absl::OkStatus();
  if (!layout.named && StandsApart(triples.front(), triples, labels, true)) {
    return InvalidArgument(
        "the first row {} may be a header; if it is, name its head, relation and tail with "
        "--columns{}",
        shown(triples.front()),
        layout.header
            ? ""
            : ", or pass --header if they are in that order; if it is a fact, pass --no-header");
  }
  if (!options.columns.empty() || !StandsApart(triples.back(), triples, labels, false))
    return absl::OkStatus();
  return InvalidArgument(
      "the last row {} shares nothing with the rest, and may be a footer; delete it or, if it is a "
      "fact, confirm the columns with --columns",
      shown(triples.back()));
}

// Relations are few, and are not entities. A column of few labels that no other shares, beside a
// middle one of many more, is the relation in the wrong place.
absl::Status CheckOrder(std::span<const Triple> triples, const Labels& labels) {
  const auto [distinct, at_both_ends] = VarietyOf(triples, labels);
  const int fewest = distinct[0] < distinct[2] ? 0 : 2;
  if (at_both_ends > 0 || distinct[1] < 8 || distinct[1] <= 2 * distinct[fewest])
    return absl::OkStatus();
  return InvalidArgument(
      "the middle column has {} different labels and the {} only {}, so that may be the relation; "
      "say so with --columns {}, or confirm the order with --columns 1,2,3",
      WithCommas(distinct[1]), fewest == 0 ? "first" : "last", WithCommas(distinct[fewest]),
      fewest == 0 ? "2,1,3" : "1,3,2");
}

class GraphBuilder {
 public:
  // If `known` is given, a first row whose relation it has is a fact, whatever the flags say: they
  // may be meant for another file.
  absl::Status Read(const std::string& path, ReadOptions options, const std::string& blank_prefix,
                    const Labels* known = nullptr) {
    const size_t before = graph_.triples.size();
    const bool may_have_header = known != nullptr && options.header == true;
    if (may_have_header) options.header.reset();
    KG_ASSIGN_OR_RETURN(
        const FileLayout layout,
        ForEachRow(
            path, options, [&](const TripleRow& row) { return Take(row); }, blank_prefix));
    Flush();
    graph_.sources.push_back(layout);
    const Labels& labels = graph_.labels;
    const auto familiar = [&](size_t i) {
      return known->relations.Find(labels.relations[graph_.triples[i].relation]) != kUnknown;
    };
    if (may_have_header && !layout.header && graph_.triples.size() > before && !familiar(before))
      graph_.triples.erase(graph_.triples.begin() + static_cast<ptrdiff_t>(before));
    const auto triples = std::span<const Triple>(graph_.triples).subspan(before);
    if (triples.empty())
      return InvalidArgument("{}: the file has no triples ({})", layout.name, layout.Describe());
    if (layout.format->delimiter == 0 || (known != nullptr && familiar(before)))
      return absl::OkStatus();
    KG_RETURN_IF_ERROR(WithContext(layout.name, CheckEnds(triples, labels, layout, options)));
    if (layout.named || !options.columns.empty()) return absl::OkStatus();
    return WithContext(layout.name, CheckOrder(triples, labels));
  }

  Graph Finish() && {
    Labels& labels = graph_.labels;
    entity_names_.MergeInto(labels.entities, labels.entity_names);
    relation_names_.MergeInto(labels.relations, labels.relation_names);
    types_.MergeInto(labels);
    SortDistinct(graph_.triples, labels.entities.size());
    return std::move(graph_);
  }

 private:
  static constexpr int kBatch = 256;

  absl::Status Take(const TripleRow& row) {
    for (int role = 0; role < 3; ++role) {
      if (row.labels[role].empty()) return InvalidArgument("the {} is empty", kRoles[role]);
    }
    Labels& labels = graph_.labels;
    graph_.triples.push_back({kUnknown, labels.relations.Add(row.labels[1]), kUnknown});
    waiting_.Append(row.labels[0]);
    waiting_.Append(row.labels[2]);
    const bool described = row.names != Cells() || row.types != Cells();
    if (described || waiting_.size() == kBatch) Flush();
    if (!described) return absl::OkStatus();

    const auto [head, relation, tail] = graph_.triples.back();
    types_.Add(head, row.types[0]);
    types_.Add(tail, row.types[2]);
    KG_RETURN_IF_ERROR(entity_names_.Add(labels.entities, head, row.names[0]));
    KG_RETURN_IF_ERROR(entity_names_.Add(labels.entities, tail, row.names[2]));
    return relation_names_.Add(labels.relations, relation, row.names[1]);
  }

  // Numbers the heads and tails of the latest triples.
  void Flush() {
    std::array<int, kBatch> ids;
    graph_.labels.entities.AddAll(waiting_, ids);
    for (size_t i = 0; Triple & triple : std::span(graph_.triples).last(waiting_.size() / 2)) {
      triple.head = ids[i++];
      triple.tail = ids[i++];
    }
    waiting_.Clear();
  }

  Graph graph_;
  PackedLabels waiting_;
  NameGatherer entity_names_;
  NameGatherer relation_names_;
  TypeGatherer types_;
};

}  // namespace

std::string Graph::Describe() const {
  std::string text;
  for (const FileLayout& source : sources)
    text += fmt::format("{}: {}\n", Printable(source.name), source.Describe());
  const auto [head, relation, tail] = triples.front();
  const auto named = [](const PackedLabels& names) {
    int count = 0;
    for (int id = 0; id < names.size(); ++id) count += names[id].empty() ? 0 : 1;
    return WithCommas(count);
  };
  if (labels.entity_names.size() + labels.relation_names.size() + labels.types.size() > 0) {
    text += fmt::format("{} entities and {} relations have names, and there are {} types\n",
                        named(labels.entity_names), named(labels.relation_names),
                        WithCommas(labels.types.size()));
  }
  return text + fmt::format("read {} triples, {} entities and {} relations, such as ({}, {}, {})",
                            WithCommas(std::ssize(triples)), WithCommas(labels.entities.size()),
                            WithCommas(labels.relations.size()), Quoted(labels.entities[head]),
                            Quoted(labels.relations[relation]), Quoted(labels.entities[tail]));
}

absl::StatusOr<Graph> ReadGraph(std::span<const std::string> paths, const ReadOptions& options) {
  GraphBuilder builder;
  for (size_t i = 0; i < paths.size(); ++i) {
    // Blank nodes of different files are different things.
    KG_RETURN_IF_ERROR(
        builder.Read(paths[i], options, i == 0 ? "" : fmt::format("file{}-", i + 1)));
  }
  return std::move(builder).Finish();
}

absl::StatusOr<std::vector<Triple>> ReadTriples(const std::string& path, const Labels& labels,
                                                const ReadOptions& options) {
  ReadOptions plain = options;
  plain.name_columns = plain.type_columns = {};
  plain.companion = true;
  GraphBuilder builder;
  KG_RETURN_IF_ERROR(builder.Read(path, plain, "other-", &labels));
  Graph graph = std::move(builder).Finish();
  for (Triple& triple : graph.triples) {
    triple = {labels.entities.Find(graph.labels.entities[triple.head]),
              labels.relations.Find(graph.labels.relations[triple.relation]),
              labels.entities.Find(graph.labels.entities[triple.tail])};
  }
  return std::move(graph.triples);
}

void SortDistinct(std::vector<Triple>& triples, int entities) {
  std::vector<int64_t> ends(entities + 1);
  for (const Triple& triple : triples) ++ends[triple.head + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  Buffer<int64_t> edges(triples.size());
  for (const auto [head, relation, tail] : triples)
    edges[ends[head]++] = int64_t{relation} << 32 | tail;
  triples.clear();
  auto first = edges.begin();
  for (int head = 0; head < entities; ++head) {
    const auto last = edges.begin() + ends[head];
    std::sort(first, last);
    for (const int64_t edge : std::span(first, std::unique(first, last)))
      triples.push_back({head, static_cast<int>(edge >> 32), static_cast<int>(edge)});
    first = last;
  }
}

}  // namespace kgserve
