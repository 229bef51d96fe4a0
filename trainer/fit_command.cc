#include <unistd.h>

#include <cmath>
#include <csignal>
#include <iostream>

#include "core/base/status.h"
#include "core/base/text.h"
#include "trainer/calibrate.h"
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

absl::StatusOr<FitInput> ReadInput(const FitCommand& command, const Choices& choices,
                                   ThreadPool& pool) {
  FitInput input = {.graph = {}, .choices = choices, .freeze = command.freeze};
  if (command.from) {
    KG_ASSIGN_OR_RETURN(input.from, LoadModel(*command.from, pool));
  }
  if (command.generator) {
    KG_ASSIGN_OR_RETURN(input.generator, LoadModel(*command.generator, pool));
  }
  const JobFiles& files = command.files;
  KG_ASSIGN_OR_RETURN(input.graph, ReadGraph(files.train, files.read));
  Labels& labels = input.graph.labels;
  KG_RETURN_IF_ERROR(ReadDescriptions(files.descriptions, files.read.encoding, labels));
  if (input.from) InheritDescriptions(input.from->labels, labels);
  if (files.valid) {
    KG_ASSIGN_OR_RETURN(input.valid, ReadTriples(*files.valid, labels, files.read));
  }
  KG_ASSIGN_OR_RETURN(input.negatives, files.ReadNegatives(labels));
  if (command.entailments) {
    KG_ASSIGN_OR_RETURN(input.entailments, ReadEntailments(*command.entailments, labels.relations));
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
  const std::string& out = files.out;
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
  KG_RETURN_IF_ERROR(files.Check(pool));

  KG_ASSIGN_OR_RETURN(FitInput input, ReadInput(*this, all_choices, pool));
  CatchInterrupts();
  progress.Note(input.graph.Describe());
  if (input.entailments) progress.Note(fmt::format("read {} rules", input.entailments->size()));
  const bool inherits = input.from && input.from->index;
  const float target =
      recall.value_or(inherits ? input.from->index->target_recall : kDefaultRecall);
  KG_ASSIGN_OR_RETURN(FitResult result, Fit(std::move(input), surroundings));
  progress.Note(Describe(result.file.calibration));
  KG_RETURN_IF_ERROR(IndexIfLarge(result.file, target, pool, progress));
  const absl::Status worthy = publication.Judge(result.validation);
  const std::string path = worthy.ok() ? out : RejectedPath(out);
  KG_ASSIGN_OR_RETURN(const std::string version,
                      publication.Save(result.file, out, worthy.ok(), pool));
  checkpoint.Remove();
  progress.Note(fmt::format("wrote {} (version {}) after {:.1f} s", path, version,
                            surroundings.clock.Seconds()));
  PrintVerdict(result);
  return WithContext(out + " is left as it was", worthy);
}

}  // namespace kgserve
