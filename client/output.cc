#include "client/output.h"

#include <cmath>

#include "client/table.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "fmt/format.h"
#include "proto/json.h"

namespace kgserve {
namespace {

using Links = google::protobuf::RepeatedPtrField<v1::Link>;
using Reasons = google::protobuf::RepeatedPtrField<v1::Reason>;

constexpr const char* kNoEvidence = "no evidence: the model's rules find no path";

Output Of(const Table& table, Style style, std::string_view title = "") {
  if (style == Style::kCsv) return {table.CsvHeader(), table.CsvRows()};
  return {.body = title.empty() ? table.AsText()
                                : fmt::format("{}\n{}\n", Printable(title), table.AsText())};
}

std::string Joined(const Links& links) {
  std::string text;
  for (const v1::Link& link : links)
    text += fmt::format("{}{}{}", text.empty() ? "" : "; ", link.relation(),
                        link.reversed() ? " (reversed)" : "");
  return text;
}

std::string Named(const std::string& label, const std::string& name) {
  return name.empty() || name == label ? label : fmt::format("{} [{}]", name, label);
}

std::string_view YesOrNo(bool value) { return value ? "true" : "false"; }

template <typename Message>
std::optional<float> ConfidenceOf(const Message& message) {
  return message.has_confidence() ? std::optional(message.confidence()) : std::nullopt;
}

// As "Lima -capital-> Peru <-city_in- Cusco", in display names.
std::string PathOf(const v1::Reason& reason) {
  std::string text;
  for (const v1::Reason::Step& step : reason.steps()) {
    const auto shown = [&](auto part) {
      return (step.names().*part)().empty() ? (step.fact().*part)() : (step.names().*part)();
    };
    const auto [from, to] = step.reversed() ? std::pair(&v1::Triple::tail, &v1::Triple::head)
                                            : std::pair(&v1::Triple::head, &v1::Triple::tail);
    text +=
        fmt::format("{} {}-{}-{} {}", text.empty() ? shown(from) : "", step.reversed() ? "<" : "",
                    shown(&v1::Triple::relation), step.reversed() ? "" : ">", shown(to));
  }
  return text;
}

std::vector<std::string> LinesOf(const Reasons& reasons) {
  std::vector<std::string> lines;
  for (const v1::Reason& reason : reasons)
    lines.push_back(fmt::format("{}  ({:.2f}: right {} of {} times)", PathOf(reason),
                                reason.confidence(), reason.support(), reason.tested()));
  if (lines.empty()) lines.emplace_back(kNoEvidence);
  return lines;
}

// As lines under a row of text, or as a last cell of CSV.
void AddReasons(const Reasons& reasons, Style style, Table& table) {
  const std::vector<std::string> lines = LinesOf(reasons);
  if (style == Style::kCsv)
    return static_cast<void>(table.Text(fmt::format("{}", fmt::join(lines, "; "))));
  for (const std::string& line : lines) table.Remark(line);
}

std::vector<std::string> WithReasons(std::vector<std::string> columns, bool wanted) {
  if (wanted) columns.emplace_back("reasons");
  return columns;
}

std::string AsText(const v1::PredictRequest& query, const v1::PredictResponse& response) {
  Table table({"#rank", "#score", "#confidence", "answer", "already linked by"});
  for (int rank = 0; const v1::Prediction& answer : response.predictions()) {
    table.Count(++rank).Number(answer.score(), 4).Number(ConfidenceOf(answer), 2);
    table.Text(Named(answer.label(), answer.name()) + (answer.known() ? "  (known)" : ""));
    table.Text(Joined(answer.links()));
    if (query.explain() > 0) AddReasons(answer.reasons(), Style::kText, table);
  }
  return table.AsText() + (response.exact() ? "" : "(approximate)\n") +
         (query.rerank() && !response.reranked() ? "(not re-ranked)\n" : "");
}

// A query with no answer has one row all the same.
void AddRows(const v1::PredictRequest& query, const v1::BatchPredictResponse::Result& result,
             int64_t number, Table& table) {
  const auto begin_row = [&](const std::string& answer) -> Table& {
    table.Count(number);
    for (const std::string* part : {&query.head(), &query.relation(), &query.tail()})
      table.Text(part->empty() ? answer : *part);
    return table;
  };
  for (int rank = 0; const v1::Prediction& answer : result.response().predictions()) {
    begin_row(answer.label())
        .Text(answer.name())
        .Count(++rank)
        .Number(answer.score(), 4)
        .Number(ConfidenceOf(answer), 2);
    table.Text(YesOrNo(answer.known()))
        .Text(Joined(answer.links()))
        .Text(YesOrNo(result.response().exact()))
        .Text("");
    if (query.explain() > 0) AddReasons(answer.reasons(), Style::kCsv, table);
  }
  if (result.response().predictions_size() > 0) return;
  begin_row("").Text("").Text("").Text("").Text("").Text("").Text("").Text("").Text(
      result.error().message());
  if (query.explain() > 0) table.Text("");
}

}  // namespace

Output Render(const v1::BatchPredictRequest& request, const v1::BatchPredictResponse& response,
              Place place) {
  Table table(WithReasons({"#query", "head", "relation", "tail", "name", "#rank", "#score",
                           "#confidence", "known", "links", "exact", "error"},
                          request.requests(0).explain() > 0));
  Output output;
  for (int i = 0; i < response.results_size(); ++i) {
    const v1::PredictRequest& query = request.requests(i);
    const v1::BatchPredictResponse::Result& result = response.results(i);
    output.failures += result.has_error() ? 1 : 0;
    if (place.style == Style::kCsv) {
      AddRows(query, result, place.first + i, table);
    } else if (place.style == Style::kJson) {
      output.body += result.has_error() ? AsJson(result) : AsJson(result.response());
    } else if (place.alone) {
      output.body += AsText(query, result.response());
    } else {
      const auto shown = [](const std::string& part) {
        return part.empty() ? "?" : Printable(part);
      };
      output.body += fmt::format("({}, {}, {})\n{}\n", shown(query.head()), shown(query.relation()),
                                 shown(query.tail()),
                                 result.has_error() ? Printable(result.error().message()) + "\n"
                                                    : AsText(query, result.response()));
    }
  }
  if (place.style != Style::kCsv) return output;
  return {table.CsvHeader(), table.CsvRows(), output.failures};
}

Output Render(const v1::ScoreRequest& request, const v1::ScoreResponse& response, Place place) {
  Table table(
      {"head", "relation", "tail", "#score", "#plausibility", "plausible", "known", "error"});
  Output output;
  v1::ScoreResponse one;
  one.set_model_version(response.model_version());
  one.add_results();
  for (int i = 0; i < response.results_size(); ++i) {
    const v1::Triple& triple = request.triples(i);
    const v1::ScoreResponse::Result& result = response.results(i);
    const bool failed = result.has_error();
    output.failures += failed ? 1 : 0;
    if (place.style == Style::kCsv) {
      table.Text(triple.head()).Text(triple.relation()).Text(triple.tail());
      table.Number(failed ? std::nullopt : std::optional(result.score()), 4);
      table.Number(result.has_plausibility() ? std::optional(result.plausibility()) : std::nullopt,
                   2);
      table.Text(result.has_plausible() ? YesOrNo(result.plausible()) : "");
      table.Text(failed ? "" : YesOrNo(result.known())).Text(result.error().message());
    } else if (place.style == Style::kJson) {
      *one.mutable_results(0) = result;
      output.body += AsJson(one);
    } else {
      std::string line = failed ? result.error().message() : fmt::format("{:.4f}", result.score());
      if (result.has_plausibility())
        line += fmt::format("  {} ({:.2f})", result.plausible() ? "plausible" : "implausible",
                            result.plausibility());
      if (result.known()) line += "  (known)";
      if (!place.alone)
        line =
            fmt::format("({}, {}, {})  {}", triple.head(), triple.relation(), triple.tail(), line);
      output.body += Printable(line) + "\n";
    }
  }
  if (place.style != Style::kCsv) return output;
  return {table.CsvHeader(), table.CsvRows(), output.failures};
}

Output Render(const v1::SimilarRequest& request,
              const absl::StatusOr<v1::SimilarResponse>& response, Place place) {
  const int64_t failures = response.ok() ? 0 : 1;
  if (place.style == Style::kJson)
    return {"", response.ok() ? AsJson(*response) : AsJson(response.status()), failures};
  const std::string_view entity =
      place.style == Style::kCsv ? request.entity() : std::string_view();
  Table table({"entity", "#rank", "#score", "label", "name", "error"});
  if (!response.ok())
    table.Text(entity).Text("").Text("").Text("").Text("").Text(MessageOf(response.status()));
  for (int i = 0; response.ok() && i < response->neighbours_size(); ++i) {
    const v1::SimilarResponse::Neighbour& neighbour = response->neighbours(i);
    table.Text(entity)
        .Count(i + 1)
        .Number(neighbour.score(), 4)
        .Text(neighbour.label())
        .Text(neighbour.name())
        .Text("");
  }
  Output output = Of(table, place.style, place.alone ? "" : request.entity());
  output.failures = failures;
  return output;
}

Output Render(const v1::LookupRequest& request, const v1::LookupResponse& response, Place place) {
  if (place.style == Style::kJson) return {.body = AsJson(response)};
  const std::string_view prefix =
      place.style == Style::kCsv ? request.prefix() : std::string_view();
  Table table({"prefix", "label", "name", "#size", "types"});
  for (const v1::LookupResponse::Entry& entry : response.entries())
    table.Text(prefix)
        .Text(entry.label())
        .Text(entry.name())
        .Count(entry.size())
        .Text(fmt::format("{}", fmt::join(entry.types(), "; ")));
  if (response.entries().empty() && place.style == Style::kCsv)
    table.Text(prefix).Text("").Text("").Text("").Text("");
  return Of(table, place.style, place.alone ? "" : request.prefix());
}

Output Render(const v1::GetEmbeddingsRequest& /*request*/,
              const v1::GetEmbeddingsResponse& response, Place place) {
  if (place.style == Style::kJson) return {.body = AsJson(response)};
  std::vector<std::string> columns = {"label"};
  for (int i = 0; i < response.embeddings(0).values_size(); ++i)
    columns.push_back(fmt::format("#{}", i));
  Table table(std::move(columns));
  for (const v1::GetEmbeddingsResponse::Embedding& embedding : response.embeddings()) {
    table.Text(embedding.label());
    for (const float value : embedding.values()) table.Number(value, 4);
  }
  return Of(table, place.style);
}

Output Render(const v1::ExplainRequest& request,
              const absl::StatusOr<v1::ExplainResponse>& response, Place place) {
  const int64_t failures = response.ok() ? 0 : 1;
  if (place.style == Style::kJson)
    return {"", response.ok() ? AsJson(*response) : AsJson(response.status()), failures};
  const v1::Triple& triple = request.triple();
  const bool csv = place.style == Style::kCsv;
  Table table({"head", "relation", "tail", "#confidence", "#support", "#tested", "path", "error"});
  const auto begin_row = [&]() -> Table& {
    for (const std::string* part : {&triple.head(), &triple.relation(), &triple.tail()})
      table.Text(csv ? *part : "");
    return table;
  };
  for (const v1::ExplainResponse found = response.value_or(v1::ExplainResponse());
       const v1::Reason& reason : found.reasons())
    begin_row()
        .Number(reason.confidence(), 2)
        .Count(reason.support())
        .Count(reason.tested())
        .Text(PathOf(reason))
        .Text("");
  if (!response.ok() || response->reasons().empty())
    begin_row()
        .Text("")
        .Text("")
        .Text("")
        .Text(response.ok() ? kNoEvidence : "")
        .Text(MessageOf(response.status()));
  Output output = Of(
      table, place.style,
      place.alone ? ""
                  : fmt::format("({}, {}, {})", triple.head(), triple.relation(), triple.tail()));
  if (!csv && place.alone && response.ok() && response->known())
    output.body += "(it is a known fact itself)\n";
  output.failures = failures;
  return output;
}

Output Render(const v1::DiscoverRequest& request, const v1::DiscoverResponse& response,
              Place place) {
  if (place.style == Style::kJson) return {.body = AsJson(response)};
  const bool csv = place.style == Style::kCsv;
  Table table(
      WithReasons({"#rank", "#confidence", "head", "relation", "tail", "head_name", "relation_name",
                   "tail_name", "#score", csv ? "links" : "already linked by"},
                  csv && request.explain() > 0));
  for (int64_t rank = place.first; const v1::DiscoverResponse::Fact& fact : response.facts()) {
    const v1::Triple& labels = fact.triple();
    const v1::Triple& names = fact.names();
    table.Count(rank++).Number(ConfidenceOf(fact), 2);
    if (csv) {
      table.Text(labels.head()).Text(labels.relation()).Text(labels.tail());
      table.Text(names.head()).Text(names.relation()).Text(names.tail()).Number(fact.score(), 4);
    } else {
      table.Text(Named(labels.head(), names.head()))
          .Text(Named(labels.relation(), names.relation()))
          .Text(Named(labels.tail(), names.tail()));
      table.Text("").Text("").Text("").Text("");
    }
    table.Text(Joined(fact.links()));
    if (request.explain() > 0) AddReasons(fact.reasons(), place.style, table);
  }
  return Of(table, place.style);
}

Output Render(const v1::ListModelsResponse& response, Style style) {
  if (style == Style::kJson) return {.body = AsJson(response)};
  Table table({"name", "version", "model", "#dim", "#entities", "#relations", "#triples",
               "calibrated", "#index_recall"});
  for (const v1::ModelInfo& info : response.models()) {
    table.Text(info.name()).Text(info.version()).Text(info.model()).Count(info.dim());
    table.Count(info.entities())
        .Count(info.relations())
        .Count(info.triples())
        .Text(YesOrNo(info.calibrated()));
    table.Number(info.has_index() ? std::optional(info.index().target_recall()) : std::nullopt, 3);
  }
  return Of(table, style);
}

Output Render(const LoadReport& report, Style style) {
  const std::array<std::pair<std::string, double>, 7> figures = {
      {{"per_second", std::round(static_cast<double>(report.answered) / report.seconds)},
       {"p50_ms", std::round(1e6 * report.p50) / 1e3},
       {"p99_ms", std::round(1e6 * report.p99) / 1e3},
       {"answered", report.answered},
       {"exact", report.exact},
       {"failed", report.failed},
       {"dropped", report.dropped}}};
  std::vector<std::string> columns;
  std::vector<std::string> members;
  for (const auto& [name, value] : figures) {
    columns.push_back("#" + name);
    members.push_back(fmt::format("\"{}\":{}", name, value));
  }
  if (style == Style::kJson) return {.body = fmt::format("{{{}}}\n", fmt::join(members, ","))};
  Table table(std::move(columns));
  for (const auto& [name, value] : figures) table.Text(fmt::format("{}", value));
  return Of(table, style);
}

}  // namespace kgserve
