#include <unistd.h>

#include <csignal>
#include <iostream>

#include "core/base/program.h"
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
  std::optional<ModelFile> from;
  std::optional<ModelFile> generator;
  for (const auto& [path, file] :
       {std::pair(command.from, &from), {command.generator, &generator}}) {
    if (!path) continue;
    KG_ASSIGN_OR_RETURN(*file, LoadModel(*path, pool));
  }
  KG_ASSIGN_OR_RETURN(FitInput input, command.files.ReadInput());
  Labels& labels = input.graph.labels;
  if (from) InheritDescriptions(from->labels, labels);
  input.choices = choices;
  input.from = std::move(from);
  input.freeze = command.freeze;
  input.generator = std::move(generator);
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
  if (ClearlyBeats(model, baseline)) return;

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
  KG_ASSIGN_OR_RETURN(const Choices all_choices, settings.Gather());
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
  return Final(WithContext(out + " is left as it was", worthy));
}

absl::Status PresetsCommand::Run(ThreadPool& /*pool*/) const {
  if (name) {
    KG_ASSIGN_OR_RETURN(const std::string_view text, PresetText(*name));
    fmt::print("{}", text);
  } else {
    for (const auto& [preset, text] : Presets())
      fmt::print("{:<22}{}\n", preset, text.substr(1, text.find('\n') - 1));
  }
  return absl::OkStatus();
}

}  // namespace kgserve
