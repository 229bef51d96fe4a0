#include "client/commands.h"

#include <algorithm>
#include <mutex>

#include "client/pipeline.h"
#include "core/base/random.h"
#include "core/graph/label_file.h"

namespace kgserve {
namespace {

constexpr int kMostInBatch = 2048;
constexpr int kMostAnswersInBatch = 50'000;
constexpr size_t kMostBenchQueries = 200'000;

absl::Status ForEachLabel(const Options& options, LabelVisitor visit) {
  if (!options.file.empty()) return ForEachLabelIn(options.file, options.read.encoding, visit);
  for (const std::string& label : options.arguments) KG_RETURN_IF_ERROR(visit(label));
  return absl::OkStatus();
}

absl::Status ForEachTriple(const Options& options,
                           absl::FunctionRef<absl::Status(const Cells&)> visit) {
  if (!options.file.empty())
    return ForEachRow(options.file, options.read,
                      [&](const TripleRow& row) { return visit(row.labels); })
        .status();
  if (options.arguments.size() != 3) return InvalidArgument("give HEAD RELATION TAIL, or --file");
  return visit({options.arguments[0], options.arguments[1], options.arguments[2]});
}

Place PlaceOf(const Options& options, int64_t first = 1) {
  return {options.style, options.file.empty(), first};
}

// A bad row of a file is reported in its place, and does not end the command.
absl::Status UnlessOfOneRow(const absl::Status& status, const Options& options,
                            bool has_gap = false) {
  const bool bad_row = absl::IsNotFound(status) || (has_gap && absl::IsInvalidArgument(status));
  return bad_row && !options.file.empty() ? absl::OkStatus() : status;
}

template <typename Message>
void SetLabels(const Cells& labels, Message& message) {
  message.set_head(labels[0].data(), labels[0].size());
  message.set_relation(labels[1].data(), labels[1].size());
  message.set_tail(labels[2].data(), labels[2].size());
}

absl::StatusOr<v1::PredictRequest> QueryOf(const Options& options) {
  v1::PredictRequest query = options.query;
  if (!options.facts_file.empty()) {
    const auto read = [&](const ReadOptions& layout) {
      return ForEachRow(options.facts_file, layout,
                        [&](const TripleRow& row) {
                          SetLabels(row.labels, *query.add_facts());
                          return absl::OkStatus();
                        })
          .status();
    };
    KG_RETURN_IF_ERROR(
        options.file.empty()
            ? read(options.read)
            : WithContext("the layout flags are for --file alone, so --facts must be plain",
                          read({.encoding = options.read.encoding})));
    if (query.facts().empty())
      return InvalidArgument("{}: the file has no facts", options.facts_file);
  }
  if (options.candidates_file.empty()) return query;
  KG_RETURN_IF_ERROR(
      ForEachLabelIn(options.candidates_file, options.read.encoding, [&](const std::string& label) {
        query.add_candidates(label);
        return absl::OkStatus();
      }));
  if (query.candidates().empty())
    return InvalidArgument("{}: the file has no candidates", options.candidates_file);
  return query;
}

Cells WithoutMarks(Cells labels) {
  std::ranges::replace(labels, std::string_view("?"), std::string_view());
  return labels;
}

// The triples of a file, asked from both sides; or, without one, questions about the commonest
// labels.
absl::StatusOr<std::vector<v1::PredictRequest>> BenchQueries(const Client& client,
                                                             const Options& options) {
  std::vector<v1::PredictRequest> queries;
  const auto add = [&](const Cells& labels) {
    for (const int end : {2, 0}) {
      Cells query = WithoutMarks(labels);
      const bool whole = std::ranges::count(query, std::string_view()) == 0;
      if (whole) query[end] = "";
      if (queries.size() < kMostBenchQueries) SetLabels(query, queries.emplace_back(options.query));
      if (!whole) break;
    }
    return absl::OkStatus();
  };
  if (!options.file.empty()) {
    KG_RETURN_IF_ERROR(ForEachTriple(options, add));
  } else {
    v1::LookupRequest request;
    request.set_model(options.query.model());
    request.set_limit(2000);
    KG_ASSIGN_OR_RETURN(const v1::LookupResponse entities, client.Lookup(request));
    request.set_kind(v1::KIND_RELATION);
    KG_ASSIGN_OR_RETURN(const v1::LookupResponse relations, client.Lookup(request));
    for (int i = 0; const auto& entity : entities.entries())
      KG_RETURN_IF_ERROR(
          add({entity.label(), relations.entries(i++ % relations.entries_size()).label(),
               entity.label()}));
  }
  if (queries.empty()) return InvalidArgument("there are no queries to send");
  Rng(0).Shuffle(queries);
  return queries;
}

}  // namespace

absl::Status RunPredict(const Client& client, const Options& options) {
  if (options.arguments.size() == 3 && std::ranges::count(options.arguments, "?") != 1)
    return InvalidArgument("write '?', in quotes, for one of the head, the relation and the tail");
  KG_ASSIGN_OR_RETURN(const v1::PredictRequest query, QueryOf(options));
  const size_t query_bytes = query.ByteSizeLong();
  Pipeline<v1::BatchPredictRequest> pipeline(
      {},
      std::clamp(kMostAnswersInBatch / std::max(10, query.k()) / (1 + query.explain()), 1,
                 kMostInBatch),
      [&](const v1::BatchPredictRequest& batch, int64_t first) -> absl::StatusOr<Output> {
        KG_ASSIGN_OR_RETURN(const v1::BatchPredictResponse response, client.BatchPredict(batch));
        if (options.file.empty()) KG_RETURN_IF_ERROR(ToStatus(response.results(0).error()));
        return Render(batch, response, PlaceOf(options, first));
      });
  return pipeline.Finish(ForEachTriple(options, [&](const Cells& labels) {
    return pipeline.Add([&](v1::BatchPredictRequest& batch) {
      SetLabels(WithoutMarks(labels), *batch.add_requests() = query);
      return query_bytes + labels[0].size() + labels[1].size() + labels[2].size();
    });
  }));
}

absl::Status RunScore(const Client& client, const Options& options) {
  v1::ScoreRequest empty;
  empty.set_model(options.query.model());
  Pipeline<v1::ScoreRequest> pipeline(
      empty, 4 * kMostInBatch,
      [&](const v1::ScoreRequest& batch, int64_t first) -> absl::StatusOr<Output> {
        KG_ASSIGN_OR_RETURN(const v1::ScoreResponse response, client.Score(batch));
        if (options.file.empty()) KG_RETURN_IF_ERROR(ToStatus(response.results(0).error()));
        return Render(batch, response, PlaceOf(options, first));
      });
  return pipeline.Finish(ForEachTriple(options, [&](const Cells& labels) {
    return pipeline.Add([&](v1::ScoreRequest& batch) {
      SetLabels(labels, *batch.add_triples());
      return labels[0].size() + labels[1].size() + labels[2].size();
    });
  }));
}

absl::Status RunExplain(const Client& client, const Options& options) {
  v1::ExplainRequest request;
  request.set_model(options.query.model());
  request.set_limit(options.query.k());
  Printer printer;
  KG_RETURN_IF_ERROR(ForEachTriple(options, [&](const Cells& labels) {
    SetLabels(labels, *request.mutable_triple());
    const absl::StatusOr<v1::ExplainResponse> response = client.Explain(request);
    KG_RETURN_IF_ERROR(
        UnlessOfOneRow(response.status(), options, std::ranges::count(labels, "") > 0));
    return printer.Print(Render(request, response, PlaceOf(options)));
  }));
  return printer.Finish();
}

absl::Status RunDiscover(const Client& client, const Options& options) {
  v1::DiscoverRequest request;
  request.set_model(options.query.model());
  request.set_limit(options.query.k());
  request.set_min_confidence(options.min_confidence);
  request.set_exclude_linked(options.query.exclude_linked());
  request.set_search(options.query.search());
  request.set_explain(options.query.explain());
  KG_RETURN_IF_ERROR(ForEachLabel(options, [&](const std::string& relation) {
    request.add_relations(relation);
    return absl::OkStatus();
  }));
  if (!options.file.empty() && request.relations().empty())
    return InvalidArgument("{}: the file has no relations", options.file);
  Printer printer;
  int64_t first = 1;
  return client.Discover(request, [&](const v1::DiscoverResponse& response) {
    return printer.Print(Render(
        request, response, PlaceOf(options, std::exchange(first, first + response.facts_size()))));
  });
}

absl::Status RunSimilar(const Client& client, const Options& options) {
  if (options.arguments.empty() && options.file.empty())
    return InvalidArgument("give an ENTITY, or --file");
  v1::SimilarRequest request;
  request.set_model(options.query.model());
  request.set_k(options.query.k());
  request.set_type(options.query.type());
  Printer printer;
  KG_RETURN_IF_ERROR(ForEachLabel(options, [&](const std::string& entity) {
    request.set_entity(entity);
    const absl::StatusOr<v1::SimilarResponse> response = client.Similar(request);
    KG_RETURN_IF_ERROR(UnlessOfOneRow(response.status(), options));
    return printer.Print(Render(request, response, PlaceOf(options)));
  }));
  return printer.Finish();
}

absl::Status RunLookup(const Client& client, const Options& options) {
  v1::LookupRequest request;
  request.set_model(options.query.model());
  request.set_limit(options.query.k());
  request.set_kind(options.kind);
  Printer printer;
  const auto look_up = [&](const std::string& prefix) {
    request.set_prefix(prefix);
    KG_ASSIGN_OR_RETURN(const v1::LookupResponse response, client.Lookup(request));
    return printer.Print(Render(request, response, PlaceOf(options)));
  };
  return options.arguments.empty() && options.file.empty() ? look_up("")
                                                           : ForEachLabel(options, look_up);
}

absl::Status RunEmbeddings(const Client& client, const Options& options) {
  if (options.arguments.empty() && options.file.empty())
    return InvalidArgument("give a LABEL, or --file");
  v1::GetEmbeddingsRequest empty;
  empty.set_model(options.query.model());
  empty.set_kind(options.kind);
  // A relation's row may hold a million values. JSON has a message for each input.
  const int most = options.kind == v1::KIND_ENTITY && options.style != Style::kJson ? 256 : 1;
  std::once_flag first_answer;
  std::string version;
  Pipeline<v1::GetEmbeddingsRequest> pipeline(
      empty, most,
      [&](const v1::GetEmbeddingsRequest& batch, int64_t first) -> absl::StatusOr<Output> {
        KG_ASSIGN_OR_RETURN(const v1::GetEmbeddingsResponse response, client.GetEmbeddings(batch));
        std::call_once(first_answer, [&] { version = response.model_version(); });
        if (response.model_version() != version)
          return absl::AbortedError(
              "the model changed meanwhile, and vectors of two versions do not compare");
        return Render(batch, response, PlaceOf(options, first));
      });
  return pipeline.Finish(ForEachLabel(options, [&](const std::string& label) {
    return pipeline.Add(
        [&](v1::GetEmbeddingsRequest& batch) { return (*batch.add_labels() = label).size(); });
  }));
}

absl::Status RunModels(const Client& client, const Options& options) {
  KG_ASSIGN_OR_RETURN(const v1::ListModelsResponse response, client.ListModels());
  for (const v1::LoadFailure& failure : response.failures())
    fmt::print(stderr, "not loaded: {}\n", Printable(failure.message()));
  return Printer().Print(Render(response, options.style));
}

absl::Status RunBench(const Client& client, const Options& options) {
  KG_RETURN_IF_ERROR(client.ListModels().status());  // Connects before the clock starts.
  KG_ASSIGN_OR_RETURN(const std::vector<v1::PredictRequest> queries, BenchQueries(client, options));
  const LoadReport report = GenerateLoad(client, queries, options.load);
  if (report.answered == 0) return report.first_failure;
  if (report.failed > 0)
    fmt::print(stderr, "the first failure: {}\n", Printable(MessageOf(report.first_failure)));
  if (report.dropped > 0)
    fmt::print(stderr, "some calls were dropped, since --in-flight others were still open\n");
  return Printer().Print(Render(report, options.style));
}

}  // namespace kgserve
