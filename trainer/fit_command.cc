#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/atomic_file.h"
#include "trainer/commands.h"
#include "trainer/defaults.h"
#include "trainer/fit.h"

namespace kgserve {
namespace {

absl::Status CheckIsNotInput(const std::string& out, const std::string& input) {
  std::error_code missing;
  if (!std::filesystem::equivalent(out, input, missing)) return absl::OkStatus();
  return InvalidArgument("--out would overwrite the input file {}", input);
}

std::string Describe(const Graph& graph) {
  const auto& [entities, relations] = graph.labels;
  const Triple& first = graph.triples.front();
  return fmt::format("read {} triples, {} entities and {} relations, such as ({}, {}, {})",
                     WithCommas(std::ssize(graph.triples)), WithCommas(entities.size()),
                     WithCommas(relations.size()), Quoted(entities[first.head]),
                     Quoted(relations[first.relation]), Quoted(entities[first.tail]));
}

void PrintVerdict(const FitResult& result) {
  if (result.validation.triples == 0) {
    fmt::print(
        "No validation: this graph is too small or too sparse to spare a fact, so its predictions "
        "are untested.\n");
    return;
  }
  const double mrr = result.validation.overall.mrr;
  const double baseline = result.baseline.overall.mrr;
  fmt::print("validation MRR {:.4f} on {} triples; most-frequent-answer baseline {:.4f}\n", mrr,
             WithCommas(result.validation.triples), baseline);
  if (mrr > baseline) return;
  fmt::print("The model does not beat the baseline, so do not rely on its predictions. {}\n",
             result.stop == TrainingRun::Stop::kNoGain
                 ? "The graph is too sparse to learn from: it needs more facts about each entity."
                 : "Either the graph is too sparse to learn from, or training needs more "
                   "--epochs or --max-time.");
}

}  // namespace

absl::Status FitCommand::Run(ThreadPool& pool) const {
  const Stopwatch clock;
  // Mistakes that need no data show before any is read.
  KG_RETURN_IF_ERROR(ResolveSettings(choices, {1, 1, 1}).status());
  KG_RETURN_IF_ERROR(CheckIsNotInput(out, train));
  if (valid) KG_RETURN_IF_ERROR(CheckIsNotInput(out, *valid));
  KG_RETURN_IF_ERROR(CheckWritable(out));

  Progress progress(std::cerr, isatty(STDERR_FILENO) != 0);
  KG_ASSIGN_OR_RETURN(Graph graph, ReadGraph(train));
  progress.Note(Describe(graph));
  std::optional<std::vector<Triple>> validation;
  if (valid) {
    KG_ASSIGN_OR_RETURN(validation, ReadTriples(*valid, graph.labels));
  }

  KG_ASSIGN_OR_RETURN(const FitResult result,
                      Fit(std::move(graph), std::move(validation), choices, pool, clock, progress));
  KG_ASSIGN_OR_RETURN(const std::string version, SaveModel(result.file, out));
  progress.Note(fmt::format("wrote {} (version {}) after {:.1f} s", out, version, clock.Seconds()));
  PrintVerdict(result);
  return absl::OkStatus();
}

}  // namespace kgserve
