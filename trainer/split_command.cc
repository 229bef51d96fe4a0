#include <cmath>
#include <filesystem>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/fields.h"
#include "core/store/atomic_file.h"
#include "trainer/commands.h"
#include "trainer/holdout.h"

namespace kgserve {
namespace {

// The header keeps any first row from being taken for one.
std::string AsText(std::span<const Triple> triples, const Labels& labels) {
  std::string text = "head\trelation\ttail\n";
  for (const auto [head, relation, tail] : triples) {
    text.append(AsTabField(labels.entities[head])) += '\t';
    text.append(AsTabField(labels.relations[relation])) += '\t';
    text.append(AsTabField(labels.entities[tail])) += '\n';
  }
  return text;
}

std::string PairLine(std::string_view label, std::string_view value) {
  return value.empty() ? "" : fmt::format("{}\t{}\n", AsTabField(label), AsTabField(value));
}

std::string AsText(const Vocabulary& labels, const PackedLabels& names) {
  std::string text;
  for (int id = 0; id < names.size(); ++id) text += PairLine(labels[id], names[id]);
  return text;
}

}  // namespace

absl::Status SplitCommand::Run(ThreadPool& /*pool*/) const {
  if (!(valid + test < 1))
    return InvalidArgument("--valid and --test must leave some triples to train on");
  KG_RETURN_IF_ERROR(MakeEmptyFolder(out));
  KG_ASSIGN_OR_RETURN(Graph graph, ReadGraph(inputs, read));
  fmt::print(stderr, "{}\n", graph.Describe());
  const Labels& labels = graph.labels;
  const auto write = [&](const std::string& name, const std::string& text) {
    return text.empty() ? absl::OkStatus()
                        : WriteAtomically(std::filesystem::path(out) / name, text);
  };
  const auto write_part = [&](const std::string& name, std::span<const Triple> triples) {
    fmt::print("{:<10} {:>13} triples\n", name, WithCommas(std::ssize(triples)));
    return triples.empty() ? absl::OkStatus() : write(name, AsText(triples, labels));
  };

  const auto total = static_cast<double>(graph.triples.size());
  Rng rng(seed);
  for (const auto& [name, share] : {std::pair("test.tsv", test), {"valid.tsv", valid}}) {
    const int64_t wanted = std::llround(share * total);
    Holdout holdout = HoldOut(
        graph.triples, labels.entities.size(), labels.relations.size(), wanted,
        [](const Triple&) { return true; }, Rng(rng.Next()));
    if (std::ssize(holdout.held) < wanted)
      fmt::print(stderr, "{} is short of {}: any more would take an entity out of training\n", name,
                 WithCommas(wanted));
    KG_RETURN_IF_ERROR(write_part(name, holdout.held));
    graph.triples = std::move(holdout.kept);
  }
  KG_RETURN_IF_ERROR(write_part("train.tsv", graph.triples));

  std::string types;
  for (const auto [entity, type] : labels.typings)
    types += PairLine(labels.entities[entity], labels.types[type]);
  KG_RETURN_IF_ERROR(write("entity_names.tsv", AsText(labels.entities, labels.entity_names)));
  KG_RETURN_IF_ERROR(write("relation_names.tsv", AsText(labels.relations, labels.relation_names)));
  return write("entity_types.tsv", types);
}

}  // namespace kgserve
