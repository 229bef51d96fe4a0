#include <nlohmann/json.hpp>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/model_file.h"
#include "trainer/commands.h"

namespace kgserve {
namespace {

using Json = nlohmann::ordered_json;

void PrintFields(const Json& object, int indent) {
  for (const auto& [key, value] : object.items()) {
    const std::string name = std::string(indent, ' ') + Printable(key);
    if (value.is_object()) {
      fmt::print("{}\n", name);
      PrintFields(value, indent + 2);
    } else {
      fmt::print("{:<22} {}\n", name,
                 Printable(value.is_string() ? value.get<std::string>() : value.dump()));
    }
  }
}

}  // namespace

absl::Status InspectCommand::Run(ThreadPool& pool) const {
  KG_ASSIGN_OR_RETURN(const ModelFile file, LoadModel(model, pool));
  const Weights& weights = file.weights;
  const Json summary = {
      {"model", file.spec.name},
      {"dim", file.spec.dim},
      {"entities", file.labels.entities.size()},
      {"relations", file.labels.relations.size()},
      {"triples", file.train.size() + file.valid.size()},
      {"parameters", weights.entities.values().size() + weights.relations.values().size() +
                         weights.dense.values().size()},
      {"version", file.version},
      {"format_version", kFormatVersion},
      {"metrics", Json::parse(file.metrics)},
      {"settings", Json::parse(file.settings)}};
  json ? fmt::print("{}\n", summary.dump()) : PrintFields(summary, 0);
  return absl::OkStatus();
}

}  // namespace kgserve
