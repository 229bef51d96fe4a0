#include <unistd.h>

#include <cmath>
#include <csignal>
#include <filesystem>
#include <iostream>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/atomic_file.h"
#include "core/store/tensor_file.h"
#include "trainer/commands.h"
#include "trainer/config_file.h"
#include "trainer/fit.h"

namespace kgserve {
namespace {

std::atomic<bool> interrupted = false;

// A signal asks for a checkpoint. The same signal again ends the program at once.
void CatchInterrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

// A slip of the hand must not turn a file of facts into a model.
absl::Status CheckReplaceable(const FitCommand& command, ThreadPool& pool) {
  namespace fs = std::filesystem;
  const std::string& out = command.out;
  KG_RETURN_IF_ERROR(CheckWritable(out));
  std::error_code absent;
  if (!fs::exists(out, absent) || fs::is_empty(out, absent) ||
      TensorFileReader::Open(out, pool).ok())
    return absl::OkStatus();
  const bool is_input = fs::equivalent(out, command.train, absent) ||
                        fs::equivalent(out, command.valid.value_or(""), absent);
  if (out.ends_with(".kge") && !is_input) return absl::OkStatus();
  return InvalidArgument("--out would overwrite {}, which is not a model", out);
}

std::string Describe(const Graph& graph) {
  const auto& [entities, relations] = graph.labels;
  const Triple& first = graph.triples.front();
  return fmt::format("read {} triples, {} entities and {} relations, such as ({}, {}, {})",
                     WithCommas(std::ssize(graph.triples)), WithCommas(entities.size()),
                     WithCommas(relations.size()), Quoted(entities[first.head]),
                     Quoted(relations[first.relation]), Quoted(entities[first.tail]));
}

absl::StatusOr<FitInput> ReadInput(const FitCommand& command, const Choices& choices,
                                   ThreadPool& pool) {
  FitInput input = {.graph = {}, .choices = choices, .freeze = command.freeze};
  if (command.from) {
    KG_ASSIGN_OR_RETURN(input.from, LoadModel(*command.from, pool));
  }
  if (command.generator) {
    KG_ASSIGN_OR_RETURN(input.generator, LoadModel(*command.generator, pool));
  }
  KG_ASSIGN_OR_RETURN(input.graph, ReadGraph(command.train));
  if (command.valid) {
    KG_ASSIGN_OR_RETURN(input.valid, ReadTriples(*command.valid, input.graph.labels));
  }
  if (command.entailments) {
    KG_ASSIGN_OR_RETURN(input.entailments,
                        ReadEntailments(*command.entailments, input.graph.labels.relations));
  }
  return input;
}

void PrintVerdict(const FitResult& result) {
  if (result.validation.triples == 0) {
    fmt::print(
        "No validation: no fact could be spared, as in a graph that is too sparse, so this model "
        "is untested.\n");
    return;
  }
  const Metrics& model = result.validation.overall;
  const Metrics& baseline = result.baseline.overall;
  fmt::print("validation MRR {:.4f} on {} triples; most-frequent-answer baseline {:.4f}\n",
             model.mrr, WithCommas(result.validation.triples), baseline.mrr);
  // The best of many rounds on a few triples beats the baseline by luck alone.
  if (model.mrr - baseline.mrr > 2 * std::hypot(model.mrr_error, baseline.mrr_error)) return;

  Choices choices = ChoicesFromJson(result.file.choices);
  for (const char* key : {"seed", "epochs", "max-time"}) choices.erase(key);
  std::string_view other_cause;
  if (result.stop != TrainingRun::Stop::kNoGain)
    other_cause = ", or training needs more --epochs or --max-time";
  if (!choices.empty())
    other_cause = ", or these settings do not suit it; compare with the defaults";
  fmt::print(
      "The model does not clearly beat the baseline, so do not rely on its predictions.\n"
      "The graph is too sparse, with too few facts about each entity{}.\n",
      other_cause);
}

}  // namespace

absl::Status FitCommand::Run(ThreadPool& pool) const {
  Progress progress(std::cerr, isatty(STDERR_FILENO) != 0);
  Checkpoint checkpoint(out + ".checkpoint");
  const Surroundings surroundings = {.pool = pool,
                                     .progress = progress,
                                     .checkpoint = &checkpoint,
                                     .checkpoint_seconds = checkpoint_every,
                                     .resume = resume,
                                     .interrupted = &interrupted};

  // Mistakes that need no data show before any is read.
  Choices all_choices = choices;
  if (config) {
    KG_ASSIGN_OR_RETURN(Choices from_file, ReadConfig(*config));
    all_choices.merge(from_file);
  }
  Settings checked;
  KG_RETURN_IF_ERROR(Apply(all_choices, checked));
  KG_RETURN_IF_ERROR(CheckReplaceable(*this, pool));

  KG_ASSIGN_OR_RETURN(FitInput input, ReadInput(*this, all_choices, pool));
  CatchInterrupts();
  progress.Note(Describe(input.graph));
  if (input.entailments) progress.Note(fmt::format("read {} rules", input.entailments->size()));
  const bool inherits = input.from && input.from->index;
  const float target =
      recall.value_or(inherits ? input.from->index->target_recall : kDefaultRecall);
  KG_ASSIGN_OR_RETURN(FitResult result, Fit(std::move(input), surroundings));
  KG_RETURN_IF_ERROR(IndexIfLarge(result.file, target, pool, progress));
  KG_ASSIGN_OR_RETURN(const std::string version, SaveModel(result.file, out));
  checkpoint.Remove();
  progress.Note(fmt::format("wrote {} (version {}) after {:.1f} s", out, version,
                            surroundings.clock.Seconds()));
  PrintVerdict(result);
  return absl::OkStatus();
}

}  // namespace kgserve
