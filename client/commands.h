// kgctl's commands. Each prints its results, and fails if any of its inputs did.

#ifndef KGSERVE_CLIENT_COMMANDS_H_
#define KGSERVE_CLIENT_COMMANDS_H_

#include <string>
#include <vector>

#include "client/client.h"
#include "client/output.h"
#include "core/graph/rows.h"

namespace kgserve {

// The flags of all commands. Each reads those that it has.
struct Options {
  Style style = Style::kText;
  std::vector<std::string> arguments;
  std::string file;  // Instead of arguments.
  ReadOptions read;
  v1::PredictRequest query;  // Without its labels.
  std::string candidates_file;
  std::string facts_file;
  v1::Kind kind = v1::KIND_ENTITY;
  float min_confidence = 0;
  LoadPlan load;
};

absl::Status RunPredict(const Client& client, const Options& options);
absl::Status RunScore(const Client& client, const Options& options);
absl::Status RunExplain(const Client& client, const Options& options);
absl::Status RunDiscover(const Client& client, const Options& options);
absl::Status RunSimilar(const Client& client, const Options& options);
absl::Status RunLookup(const Client& client, const Options& options);
absl::Status RunEmbeddings(const Client& client, const Options& options);
absl::Status RunModels(const Client& client, const Options& options);
absl::Status RunBench(const Client& client, const Options& options);

}  // namespace kgserve

#endif  // KGSERVE_CLIENT_COMMANDS_H_
