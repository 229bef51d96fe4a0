#include <unistd.h>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/evidence/entailments.h"
#include "core/graph/triple_reader.h"
#include "trainer/commands.h"

namespace kgserve {

absl::Status RulesCommand::Run(ThreadPool& pool) const {
  KG_ASSIGN_OR_RETURN(const Graph graph, ReadGraph(train, read));
  fmt::print(stderr, "{}\n", graph.Describe());
  const FactIndex facts(graph.labels.entities.size(), graph.labels.relations.size(),
                        {graph.triples}, pool);
  const std::vector<Entailment> entailments = MineEntailments(facts, limits, pool);
  // A file must have the labels as they are, but a terminal would obey any control characters.
  const bool terminal = isatty(STDOUT_FILENO) != 0;
  for (const Entailment& entailment : entailments) {
    const std::string line = FormatEntailment(entailment, graph.labels.relations);
    const size_t tab = line.rfind('\t');
    fmt::print("{}\n", terminal ? Printable(line.substr(0, tab)) + line.substr(tab) : line);
  }
  fmt::print(stderr, "found {} rules\n", entailments.size());
  return absl::OkStatus();
}

}  // namespace kgserve
