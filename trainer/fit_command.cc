#include <unistd.h>

#include <csignal>
#include <iostream>
#include <numeric>

#include "core/base/program.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "trainer/calibrate.h"
#include "trainer/commands.h"
#include "trainer/config_file.h"
#include "trainer/fit.h"
#include "trainer/whole_table.h"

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

void PrintVerdict(const FitResult& result, bool continued) {
  if (result.validation.triples == 0) {
    fmt::print("No validation: {}, so this model is untested.\n",
               continued ? "no fact that is new to --from could be spared"
                         : "no fact could be spared, as in a graph that is too sparse");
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

// Mistakes that need no data show before any is read.
absl::StatusOr<FitInput> CheckAndRead(const FitCommand& command, const Cohort& cohort,
                                      ThreadPool& pool) {
  if (!cohort.alone() && (command.from || command.generator || command.recall.value_or(1) < 1))
    return InvalidArgument(
        "--from, --generator and --recall need a whole table, which none of several ranks holds");
  KG_ASSIGN_OR_RETURN(const Choices choices, command.settings.Gather());
  if (cohort.leads()) KG_RETURN_IF_ERROR(command.files.Check(pool));
  return ReadInput(command, choices, pool);
}

absl::Status CheckSameOnAll(const FitInput& input, Cohort& cohort) {
  if (cohort.alone()) return absl::OkStatus();
  const std::string own = HashOf(input) + nlohmann::json(input.choices).dump();
  return cohort.Agree(cohort.TextOf(0, own) == own
                          ? absl::OkStatus()
                          : InvalidArgument("its input or settings differ from those of rank 0"));
}

// The first rank writes the file, and fetches the others' rows a block at a time.
absl::StatusOr<std::string> Save(const FitCommand& command, const ModelFile& file, bool worthy,
                                 Cohort& cohort, ThreadPool& pool) {
  if (cohort.alone()) return command.publication.Save(file, command.files.out, worthy, pool);
  absl::StatusOr<std::string> version = "";
  const WholeTable table = {*file.model, file.spec.reciprocal, file.labels.entities.size(), cohort,
                            pool};
  table.Show(file.weights, [&](const Scorer& scorer) {
    version =
        command.publication.Save(file, command.files.out, worthy, pool, [&](int first, int count) {
          std::vector<int> entities(count);
          std::iota(entities.begin(), entities.end(), first);
          return scorer.Fetch(entities).copies;
        });
  });
  KG_RETURN_IF_ERROR(cohort.Agree(version.status()));
  return version;
}

absl::Status RunFit(const FitCommand& command, Cohort& cohort, ThreadPool& pool) {
  std::ostream silence(nullptr);
  Progress progress(cohort.leads() ? std::cerr : silence, isatty(STDERR_FILENO) != 0);
  const std::string& out = command.files.out;
  Checkpoint checkpoint(out + ".checkpoint", cohort);
  const Surroundings surroundings = {.pool = pool,
                                     .progress = progress,
                                     .checkpoint = &checkpoint,
                                     .checkpoint_seconds = command.checkpoint_every,
                                     .resume = command.resume,
                                     .interrupted = &interrupted,
                                     .cohort = cohort};

  absl::StatusOr<FitInput> input = CheckAndRead(command, cohort, pool);
  KG_RETURN_IF_ERROR(cohort.Agree(input.status()));
  KG_RETURN_IF_ERROR(CheckSameOnAll(*input, cohort));
  CatchInterrupts();
  progress.Note(input->graph.Describe());
  if (input->entailments) progress.Note(fmt::format("read {} rules", input->entailments->size()));
  if (!cohort.alone())
    progress.Note(
        fmt::format("{} ranks share the entities, and will build no index", cohort.part().count));
  std::optional<float> recall = command.recall;
  if (!recall && input->from && input->from->index) recall = input->from->index->target_recall;
  KG_ASSIGN_OR_RETURN(FitResult result, Fit(*std::move(input), surroundings));
  progress.Note(Describe(result.file.calibration));
  if (cohort.alone()) KG_RETURN_IF_ERROR(IndexIfWanted(result.file, recall, pool, progress));
  const absl::Status worthy = command.publication.Judge(result.validation);
  KG_ASSIGN_OR_RETURN(const std::string version,
                      Save(command, result.file, worthy.ok(), cohort, pool));
  checkpoint.Remove();
  progress.Note(fmt::format("wrote {} (version {}) after {:.1f} s",
                            worthy.ok() ? out : RejectedPath(out), version,
                            surroundings.clock.Seconds()));
  if (cohort.leads()) PrintVerdict(result, command.from.has_value());
  return Final(WithContext(out + " is left as it was", worthy));
}

}  // namespace

absl::Status FitCommand::Run(ThreadPool& pool) const {
  KG_ASSIGN_OR_RETURN(const std::unique_ptr<Cohort> cohort, Cohort::Join());
  const absl::Status status = RunFit(*this, *cohort, pool);
  // All fail alike, and the first says why.
  return cohort->leads() ? status : absl::OkStatus();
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
