#include "client/output.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cmath>

#include "core/base/status.h"
#include "core/base/text.h"
#include "fmt/core.h"

namespace kgserve {

absl::StatusOr<std::string> AsJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) return absl::InternalError(status.ToString());
  return json + "\n";
}

std::string AsJson(const LoadReport& report) {
  return fmt::format(
      R"({{"per_second":{:.1f},"p50_ms":{:.4f},"p99_ms":{:.4f},"answered":{},"exact":{},"failed":{},"dropped":{}}}{})",
      static_cast<double>(report.answered) / report.seconds, 1e3 * report.p50, 1e3 * report.p99,
      report.answered, report.exact, report.failed, report.dropped, '\n');
}

std::string AsText(const LoadReport& report) {
  std::string text = fmt::format(
      "{} calls a second; p50 {:.3f} ms, p99 {:.3f} ms\n{} answered, {} of them exactly\n",
      WithCommas(std::llround(static_cast<double>(report.answered) / report.seconds)),
      1e3 * report.p50, 1e3 * report.p99, WithCommas(report.answered), WithCommas(report.exact));
  if (report.failed > 0)
    text += fmt::format("{} failed, the first with: {}\n", WithCommas(report.failed),
                        Printable(MessageOf(report.first_failure)));
  if (report.dropped > 0)
    text += fmt::format("{} were not sent, since --in-flight calls were still open\n",
                        WithCommas(report.dropped));
  return text;
}

std::string AsText(const v1::PredictResponse& response) {
  std::string text = fmt::format("{:>4}  {:>9}  {}\n", "rank", "score", "answer");
  int rank = 0;
  for (const v1::Prediction& prediction : response.predictions()) {
    text += fmt::format("{:>4}  {:>9.4f}  {}{}\n", ++rank, prediction.score(),
                        Printable(prediction.label()), prediction.known() ? "  (known)" : "");
  }
  return response.exact() ? text : text + "(approximate)\n";
}

std::string AsText(const v1::ScoreResponse& response) {
  std::string text;
  for (const v1::ScoreResponse::Result& result : response.results()) {
    text += fmt::format("{:.4f}{}\n", result.score(), result.known() ? "  (known)" : "");
  }
  return text;
}

std::string AsText(const v1::ListModelsResponse& response) {
  size_t width = 4;
  for (const v1::ModelInfo& info : response.models()) width = std::max(width, info.name().size());
  const auto row = [&](std::string_view name, const auto&... cells) {
    return fmt::format("{0:<{1}}  {2:<12}  {3:<8}  {4:>5}  {5:>11}  {6:>9}  {7:>13}\n", name, width,
                       cells...);
  };
  std::string text = row("name", "version", "model", "dim", "entities", "relations", "triples");
  for (const v1::ModelInfo& info : response.models()) {
    text +=
        row(Printable(info.name()), Printable(info.version()), Printable(info.model()), info.dim(),
            WithCommas(info.entities()), WithCommas(info.relations()), WithCommas(info.triples()));
  }
  return text;
}

}  // namespace kgserve
