#include <CLI/CLI.hpp>

#include "cli/between.h"
#include "cli/read_flags.h"
#include "core/base/program.h"
#include "core/base/resources.h"
#include "trainer/commands.h"

namespace kgserve {
namespace {

constexpr const char* kTriplesHelp =
    "TSV, CSV, N-Triples or Turtle, plain or gzipped; - for standard input";
constexpr const char* kNamesGroup = "Names and types";

template <typename Value>
CLI::Option* AddRecall(CLI::App& command, Value& recall) {
  return command
      .add_option("--recall", recall,
                  "The share of the true top 10 that the index must find; 1 for no index")
      ->check(Between(0.5, 1.0))
      ->type_name("R");
}

void AddJobFiles(CLI::App& command, JobFiles& files, const std::string& valid_help) {
  command.add_option("--out", files.out, "The model file to write")->type_name("M.kge")->required();
  command.add_option("--valid", files.valid, valid_help)->type_name("FILE");
  command
      .add_option("--valid-negatives", files.negatives,
                  "False triples, to calibrate plausibility on")
      ->type_name("FILE");
  AddReadFlags(command, files.read);
  DescriptionFiles& more = files.descriptions;
  for (const auto& [flag, path, help] :
       {std::tuple("--entity-names", &more.entity_names, "A label and its display name a line"),
        {"--relation-names", &more.relation_names, "The same for relations"},
        {"--entity-types", &more.entity_types, "An entity and one of its types a line"}}) {
    command.add_option(flag, *path, help)->type_name("FILE")->group(kNamesGroup);
  }
}

void AddDescriptionColumns(CLI::App& command, ReadOptions& read) {
  AddColumnsFlag(command, "--name-columns", "HEAD,[RELATION,]TAIL", "Columns of display names",
                 read.name_columns)
      ->group(kNamesGroup);
  AddColumnsFlag(command, "--type-columns", "HEAD,TAIL", "Columns of entity types",
                 read.type_columns)
      ->group(kNamesGroup);
}

void AddSettings(CLI::App& command, SettingFlags& settings, const std::string& group) {
  command.add_option("--preset", settings.preset, "Settings that `kgtrain presets` lists")
      ->type_name("NAME");
  command
      .add_option("--config", settings.config,
                  "A TOML file of settings, which overrides a preset; flags override both")
      ->type_name("FILE");
  for (const SettingField& field : SettingFields()) {
    const std::string key(field.key);
    const auto choose = [&settings, key](const std::string& text) { settings.flags[key] = text; };
    command.add_option_function<std::string>("--" + key, choose, field.help)
        ->type_name(field.form)
        ->group(group);
  }
}

CLI::App* AddCommand(CLI::App& app, FitCommand& fit) {
  CLI::App* command = app.add_subcommand("fit", "Train a model on a file of triples");
  command->add_option("TRAIN", fit.files.train, kTriplesHelp)->required();
  AddJobFiles(*command, fit.files, "Triples to validate on; otherwise some are held out");
  AddDescriptionColumns(*command, fit.files.read);
  command->add_option("--from", fit.from, "A model to continue, or to take vectors from")
      ->type_name("OLD.kge");
  command->add_flag("--freeze", fit.freeze,
                    "Learn only the entities and relations that --from lacks");
  command->add_option("--generator", fit.generator, "A model that picks negatives, as in KBGAN")
      ->type_name("G.kge");
  command
      ->add_option("--entailments", fit.entailments,
                   "Rules for ComplEx to obey, as `rules` prints them")
      ->type_name("FILE");
  AddRecall(*command, fit.recall);
  command->add_flag_callback(
      "--resume", [&fit] { fit.resume = Resume::kAlways; },
      "Continue from M.kge.checkpoint, if there is one");
  command
      ->add_flag_callback(
          "--resume-if-same", [&fit] { fit.resume = Resume::kIfOurs; },
          "The same, but start afresh if the input or the settings have changed")
      ->excludes("--resume");
  command
      ->add_option("--min-mrr", fit.publication.min_mrr,
                   "Below this validation MRR, fail and leave M.kge as it is")
      ->check(Between(0.0, 1.0));
  command->add_flag("--keep-previous", fit.publication.keep_previous,
                    "Keep the model that M.kge held, for `rollback`");
  command->add_option("--checkpoint-every", fit.checkpoint_every, "Seconds between checkpoints")
      ->check(Between(0.0, 1e9))
      ->type_name("SECONDS")
      ->capture_default_str();
  AddSettings(*command, fit.settings,
              "Settings (the defaults follow the model and the size of the graph)");
  return command;
}

CLI::App* AddCommand(CLI::App& app, TuneCommand& tune) {
  CLI::App* command = app.add_subcommand("tune", "Search for the settings that validate best");
  command->add_option("TRAIN", tune.files.train, kTriplesHelp)->required();
  AddJobFiles(*command, tune.files, "Triples to validate on; otherwise some are held out");
  AddDescriptionColumns(*command, tune.files.read);
  command->add_flag("--resume", tune.resume, "Go on from the trials in M.kge.trials.jsonl");
  AddSettings(*command, tune.settings,
              "Settings to hold fixed (--max-time is for the whole search; 600 unless told)");
  return command;
}

CLI::App* AddCommand(CLI::App& app, PresetsCommand& presets) {
  CLI::App* command =
      app.add_subcommand("presets", "List the presets, or print one as a config file");
  command->add_option("NAME", presets.name);
  return command;
}

void AddExam(CLI::App& command, Exam& exam) {
  command.add_option("MODEL", exam.model, "The model file")->required();
  command.add_option("TEST", exam.test, "The triples to rank")->required();
  for (const auto& [flag, path, help] :
       {std::tuple("--known", &exam.known,
                   "More true triples, which do not count as wrong answers"),
        {"--negatives", &exam.negatives,
         "False triples: also report accuracy, AUC and calibration error"},
        {"--candidates", &exam.candidates, "Tails, one a line: also report AUC-PR over them"}}) {
    command.add_option(flag, *path, help)->type_name("FILE");
  }
  command.add_flag("--rerank", exam.rerank, "Re-rank by paths of the training facts");
  AddReadFlags(command, exam.read);
}

CLI::App* AddCommand(CLI::App& app, EvalCommand& eval) {
  CLI::App* command =
      app.add_subcommand("eval", "Rank test triples: filtered MRR, mean rank, Hits@k");
  Exam& exam = eval.exam;
  AddExam(*command, exam);
  const std::map<std::string, Search> modes = {
      {"auto", Search::kAuto}, {"exact", Search::kExact}, {"approximate", Search::kApproximate}};
  CLI::Option* search =
      command
          ->add_option_function<std::string>(
              "--search", [&exam, modes](const std::string& mode) { exam.search = modes.at(mode); },
              "Rank through the index, to see what it costs")
          ->check(CLI::IsMember(modes))
          ->excludes("--rerank");
  command->add_option("-k", exam.k, "How many answers the index is asked for")
      ->check(CLI::Range(1, 100'000))
      ->needs(search)
      ->capture_default_str();
  command->add_flag("--confidence", exam.confidence,
                    "Also report the calibration error of confidence");
  command->add_flag("--json", eval.json,
                    "Print JSON, which also has figures by relation and category");
  return command;
}

CLI::App* AddCommand(CLI::App& app, ReportCommand& report) {
  CLI::App* command =
      app.add_subcommand("report", "Write one HTML page on how far to trust a model");
  AddExam(*command, report.exam);
  command->add_option("--out", report.out, "The page to write")->type_name("FILE.html")->required();
  return command;
}

CLI::App* AddCommand(CLI::App& app, ImportCommand& import) {
  CLI::App* command =
      app.add_subcommand("import", "Make a model file of another program's vectors");
  ForeignSource& source = import.source;
  command->add_option("FOLDER", source.folder, "Where the vectors are")->required();
  command->add_option("--from", source.layout, "Their layout")
      ->check(CLI::IsMember({"dglke", "rotate", "npy"}))
      ->required();
  command->add_option("--model", source.model, "If the folder does not say")->type_name("NAME");
  command->add_option("--distance", source.distance, "For models that come with several")
      ->type_name("NAME");
  command->add_option("--gamma", source.gamma, "That of training, if config.json has it wrong")
      ->check(Between(0.0, 1e6));
  command->add_option("--data", source.data, "Where the id maps are")->type_name("FOLDER");
  CLI::Option* train =
      command
          ->add_option("--train", import.files.train, "The triples that the model was trained on")
          ->allow_extra_args(false)
          ->type_name("FILE");
  AddJobFiles(*command, import.files, "Triples that it was not trained on, to calibrate on");
  command->get_option("--valid")->needs(train);
  command->get_option("--valid-negatives")->needs("--valid");
  AddRecall(*command, import.recall);
  return command;
}

CLI::App* AddCommand(CLI::App& app, ExportCommand& exported) {
  CLI::App* command = app.add_subcommand("export", "Write a model's vectors as .npy files");
  command->add_option("MODEL", exported.model, "The model file")->required();
  command->add_option("--out", exported.out, "A new or empty folder")
      ->type_name("FOLDER")
      ->required();
  return command;
}

CLI::App* AddCommand(CLI::App& app, SplitCommand& split) {
  CLI::App* command =
      app.add_subcommand("split", "Split triples into train.tsv, valid.tsv and test.tsv");
  command->add_option("FILE", split.inputs, kTriplesHelp)->required();
  command->add_option("--out", split.out, "A new or empty folder")->type_name("FOLDER")->required();
  for (const auto& [flag, share] : {std::pair("--valid", &split.valid), {"--test", &split.test}}) {
    command->add_option(flag, *share, "Its share of the triples")
        ->check(Between(0.0, 1.0))
        ->capture_default_str();
  }
  command->add_option("--seed", split.seed)->capture_default_str();
  AddReadFlags(*command, split.read);
  AddDescriptionColumns(*command, split.read);
  return command;
}

CLI::App* AddCommand(CLI::App& app, IndexCommand& index) {
  CLI::App* command = app.add_subcommand("index", "Build an approximate index into a model file");
  command->add_option("MODEL", index.model, "The model file")->required();
  AddRecall(*command, index.recall)->capture_default_str();
  return command;
}

CLI::App* AddCommand(CLI::App& app, RollbackCommand& rollback) {
  CLI::App* command =
      app.add_subcommand("rollback", "Bring back the model that `fit --keep-previous` replaced");
  command->add_option("MODEL", rollback.model, "The model file")->required();
  return command;
}

CLI::App* AddCommand(CLI::App& app, InspectCommand& inspect) {
  CLI::App* command = app.add_subcommand("inspect", "Check a model file and describe it");
  command->add_option("MODEL", inspect.model, "The model file")->required();
  command->add_flag("--json", inspect.json, "Print JSON");
  return command;
}

CLI::App* AddCommand(CLI::App& app, RulesCommand& rules) {
  CLI::App* command = app.add_subcommand("rules", "Print the relations that entail one another");
  command->add_option("TRAIN", rules.train, kTriplesHelp)->required();
  AddReadFlags(*command, rules.read);
  command->option_defaults()->always_capture_default();
  command->add_option("--min-confidence", rules.limits.min_confidence, "The least PCA confidence")
      ->check(Between(0.0, 1.0));
  command
      ->add_option("--min-coverage", rules.limits.min_coverage,
                   "The least share of the conclusion's facts that a rule explains")
      ->check(Between(0.0, 1.0));
  command->add_option("--min-facts", rules.limits.min_facts,
                      "The fewest facts that a conclusion has");
  return command;
}

int Main(int argc, char** argv) {
  CLI::App app("Trains and evaluates link-prediction models.", "kgtrain");
  app.require_subcommand(1);
  app.set_version_flag("--version", KGSERVE_VERSION);

  int threads = AvailableCpus();
  std::function<absl::Status(ThreadPool&)> chosen;
  const auto add = [&](auto& command) {
    CLI::App* flags = AddCommand(app, command);
    flags->add_option("--threads", threads, "Threads to use")
        ->check(CLI::Range(1, 1024))
        ->capture_default_str();
    flags->callback([&] { chosen = [&](ThreadPool& pool) { return command.Run(pool); }; });
  };
  std::tuple<FitCommand, TuneCommand, PresetsCommand, EvalCommand, ReportCommand, InspectCommand,
             IndexCommand, ImportCommand, ExportCommand, SplitCommand, RulesCommand,
             RollbackCommand>
      commands;
  std::apply([&](auto&... command) { (add(command), ...); }, commands);
  CLI11_PARSE(app, argc, argv);

  return RunProgram("kgtrain", [&] {
    if (Cohort::Launched() > 1 && !app.got_subcommand("fit"))
      return absl::InvalidArgumentError("only fit can run on several ranks");
    ThreadPool pool(threads);
    return chosen(pool);
  });
}

}  // namespace
}  // namespace kgserve

int main(int argc, char** argv) { return kgserve::Main(argc, argv); }
