// kgtrain's commands. Results go to standard output, and progress to standard error.

#ifndef KGSERVE_TRAINER_COMMANDS_H_
#define KGSERVE_TRAINER_COMMANDS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/base/thread_pool.h"
#include "core/evidence/entailments.h"
#include "core/search/planner.h"
#include "trainer/assessment.h"
#include "trainer/checkpoint.h"
#include "trainer/config_file.h"
#include "trainer/foreign_model.h"
#include "trainer/index_builder.h"
#include "trainer/job_files.h"
#include "trainer/publish.h"
#include "trainer/settings.h"

namespace kgserve {

struct FitCommand {
  JobFiles files;
  SettingFlags settings;
  std::optional<std::string> from;
  bool freeze = false;
  std::optional<std::string> generator;
  std::optional<std::string> entailments;
  std::optional<float> recall;
  Resume resume = Resume::kNever;
  double checkpoint_every = 300;
  Publication publication;

  absl::Status Run(ThreadPool& pool) const;
};

struct TuneCommand {
  JobFiles files;
  SettingFlags settings;  // Those that are given are not searched. max-time is for all the trials.
  bool resume = false;

  absl::Status Run(ThreadPool& pool) const;
};

struct PresetsCommand {
  std::optional<std::string> name;

  absl::Status Run(ThreadPool& pool) const;
};

struct EvalCommand {
  Exam exam;
  bool json = false;

  absl::Status Run(ThreadPool& pool) const;
};

struct ReportCommand {
  Exam exam;
  std::string out;

  absl::Status Run(ThreadPool& pool) const;
};

struct ImportCommand {
  ForeignSource source;
  JobFiles files;
  std::optional<float> recall;

  absl::Status Run(ThreadPool& pool) const;
};

struct ExportCommand {
  std::string model;
  std::string out;

  absl::Status Run(ThreadPool& pool) const;
};

struct IndexCommand {
  std::string model;
  float recall = kDefaultRecall;

  absl::Status Run(ThreadPool& pool) const;
};

struct RollbackCommand {
  std::string model;

  absl::Status Run(ThreadPool& pool) const;
};

struct InspectCommand {
  std::string model;
  bool json = false;

  absl::Status Run(ThreadPool& pool) const;
};

// What `inspect` shows.
Json Summary(const ModelFile& file);

struct SplitCommand {
  std::vector<std::string> inputs;
  ReadOptions read;
  std::string out;
  double valid = 0.05;
  double test = 0.05;
  uint64_t seed = 0;

  absl::Status Run(ThreadPool& pool) const;
};

struct RulesCommand {
  std::vector<std::string> train;
  ReadOptions read;
  MiningLimits limits;

  absl::Status Run(ThreadPool& pool) const;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_COMMANDS_H_
