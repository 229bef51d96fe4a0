// kgtrain's commands. Results go to standard output, and progress to standard error.

#ifndef KGSERVE_TRAINER_COMMANDS_H_
#define KGSERVE_TRAINER_COMMANDS_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "core/base/thread_pool.h"
#include "core/evidence/entailments.h"
#include "core/search/planner.h"
#include "trainer/index_builder.h"
#include "trainer/settings.h"

namespace kgserve {

struct FitCommand {
  std::string train;
  std::optional<std::string> valid;
  std::string out;
  Choices choices;  // They override those of `config`.
  std::optional<std::string> config;
  std::optional<std::string> from;
  bool freeze = false;
  std::optional<std::string> generator;
  std::optional<std::string> entailments;
  std::optional<float> recall;
  bool resume = false;
  double checkpoint_every = 300;

  absl::Status Run(ThreadPool& pool) const;
};

struct EvalCommand {
  std::string model;
  std::string test;
  std::optional<std::string> known;
  Search search = Search::kExact;
  int k = 10;
  bool json = false;

  absl::Status Run(ThreadPool& pool) const;
};

struct IndexCommand {
  std::string model;
  float recall = kDefaultRecall;

  absl::Status Run(ThreadPool& pool) const;
};

struct InspectCommand {
  std::string model;
  bool json = false;

  absl::Status Run(ThreadPool& pool) const;
};

struct RulesCommand {
  std::string train;
  MiningLimits limits;

  absl::Status Run(ThreadPool& pool) const;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_COMMANDS_H_
