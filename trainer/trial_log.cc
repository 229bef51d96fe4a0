#include "trainer/trial_log.h"

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/line_reader.h"
#include "core/store/atomic_file.h"

namespace kgserve {
namespace {

void ForEachField(auto& trial, const auto& visit) {
  visit("trial", trial.trial);
  visit("outcome", trial.outcome);
  visit("mrr", trial.mrr);
  visit("epochs", trial.epochs);
  visit("seconds", trial.seconds);
  visit("settings", trial.settings);
  visit("best", trial.best);
  visit("error", trial.error);
  visit("point", trial.point);
  visit("progress", trial.progress);
  visit("search", trial.search);
}

}  // namespace

void to_json(Json& json, const Trial& trial) {  // NOLINT(readability-identifier-naming)
  ForEachField(trial, [&](const char* key, const auto& value) { json[key] = value; });
}

void MarkAsFound(const Trial& trial, ModelFile& file) {
  Json metrics = Json::parse(file.metrics);
  metrics.update({{"search", trial.search}, {"trial", trial.trial}});
  file.metrics = metrics.dump();
}

std::string SearchOf(const ModelFile& file) {
  return Json::parse(file.metrics).value("search", "");
}

absl::StatusOr<std::vector<Trial>> TrialLog::Read() const {
  std::vector<Trial> trials;
  KG_RETURN_IF_ERROR(ForEachLine(path_, [&](std::string_view line) {
    if (line.empty()) return absl::OkStatus();
    try {
      const Json json = Json::parse(line);
      ForEachField(trials.emplace_back(),
                   [&](const char* key, auto& value) { json.at(key).get_to(value); });
    } catch (const Json::exception& error) {
      return DataLoss("not a trial: {}", Printable(error.what()));
    }
    return absl::OkStatus();
  }));
  return trials;
}

absl::Status TrialLog::Write(const std::vector<Trial>& trials) const {
  std::string text;
  for (const Trial& trial : trials) text += Json(trial).dump() + "\n";
  return WriteAtomically(path_, text);
}

}  // namespace kgserve
