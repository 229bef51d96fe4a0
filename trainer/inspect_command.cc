#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/model_file.h"
#include "trainer/commands.h"
#include "trainer/json.h"

namespace kgserve {
namespace {

std::string Text(const Json& value) {
  return Printable(value.is_string() ? value.get<std::string>() : value.dump());
}

// Objects with the same keys, as a table.
void PrintRows(const Json& rows, int indent) {
  const auto print = [&](const Json& row, bool keys) {
    std::string line(indent, ' ');
    for (const auto& [key, value] : row.items())
      line += fmt::format("{:<10} ", keys ? key : Text(value));
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  };
  if (!rows.empty()) print(rows[0], true);
  for (const Json& row : rows) print(row, false);
}

Json ToJson(const Index& index, const Vocabulary& relations) {
  Json efforts = Json::array();
  for (const int number : index.MeasuredCells()) {
    const Cell cell = Cell::At(number);
    efforts.push_back({{"side", cell.side == Side::kTail ? "tail" : "head"},
                       {"k", kFittedK[cell.band]},
                       {"lists", index.efforts[number].lists},
                       {"shortlist", index.efforts[number].shortlist},
                       {"recall", Rounded(index.findings[number].recall)},
                       {"work", Rounded(index.findings[number].work)},
                       {"auto", index.Pays(number)},
                       {"relation", relations[cell.relation]}});
  }
  return {{"target_recall", Rounded(index.target_recall)},
          {"lists", index.lists()},
          {"width", index.width()},
          {"efforts", efforts}};
}

void PrintFields(const Json& object, int indent) {
  for (const auto& [key, value] : object.items()) {
    const std::string name = std::string(indent, ' ') + Printable(key);
    if (value.is_object()) {
      fmt::print("{}\n", name);
      PrintFields(value, indent + 2);
    } else if (value.is_array()) {
      fmt::print("{}\n", name);
      PrintRows(value, indent + 2);
    } else {
      fmt::print("{:<22} {}\n", name, Text(value));
    }
  }
}

}  // namespace

Json Summary(const ModelFile& file) {
  const Weights& weights = file.weights;
  Json summary = {
      {"model", file.spec.name},
      {"dim", file.spec.dim},
      {"entities", file.labels.entities.size()},
      {"relations", file.labels.relations.size()},
      {"triples", file.train.size() + file.valid.size()},
      {"parameters", weights.entities.values().size() + weights.relations.values().size() +
                         weights.dense.values().size()},
      {"named", file.labels.entity_names.size() + file.labels.relation_names.size() > 0},
      {"types", file.labels.types.size()},
      {"calibrated", file.calibration.plausibility.rows() > 0},
      {"rules", file.evidence.rules.size()},
      {"reranks", file.evidence.ranker.has_value()},
      {"version", file.version},
      {"format_version", kFormatVersion},
      {"metrics", Json::parse(file.metrics)},
      {"settings", Json::parse(file.settings)}};
  if (file.index) summary["index"] = ToJson(*file.index, file.labels.relations);
  return summary;
}

absl::Status InspectCommand::Run(ThreadPool& pool) const {
  KG_ASSIGN_OR_RETURN(const ModelFile file, LoadModel(model, pool));
  Json summary = Summary(file);
  if (!json && summary["metrics"].is_object()) summary["metrics"].erase("curve");
  json ? fmt::print("{}\n", summary.dump()) : PrintFields(summary, 0);
  return absl::OkStatus();
}

}  // namespace kgserve
