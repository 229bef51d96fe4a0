#include <CLI/CLI.hpp>
#include <map>
#include <span>

#include "client/client.h"
#include "client/output.h"
#include "core/base/program.h"
#include "core/base/random.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/triple_reader.h"

namespace kgserve {
namespace {

struct Options {
  std::string server = "127.0.0.1:50051";
  std::string model;
  bool json = false;
  std::string head;
  std::string relation;
  std::string tail;
  int k = 10;
  bool include_known = false;
  std::string search = "auto";
  float effort = 1;
  std::string file;
  LoadPlan load;
};

const std::map<std::string, v1::Search>& SearchModes() {
  static const std::map<std::string, v1::Search> kModes = {{"auto", v1::SEARCH_AUTO},
                                                           {"exact", v1::SEARCH_EXACT},
                                                           {"approximate", v1::SEARCH_APPROXIMATE}};
  return kModes;
}

template <typename Response>
absl::Status Print(const absl::StatusOr<Response>& response, const Options& options) {
  KG_RETURN_IF_ERROR(response.status());
  KG_ASSIGN_OR_RETURN(const std::string text, options.json ? AsJson(*response) : AsText(*response));
  fmt::print("{}", text);
  return absl::OkStatus();
}

v1::PredictRequest RequestFor(std::string_view head, std::string_view relation,
                              std::string_view tail, const Options& options) {
  v1::PredictRequest request;
  request.set_model(options.model);
  if (head != "?") request.set_head(head.data(), head.size());
  request.set_relation(relation.data(), relation.size());
  if (tail != "?") request.set_tail(tail.data(), tail.size());
  request.set_k(options.k);
  request.set_include_known(options.include_known);
  request.set_search(SearchModes().at(options.search));
  request.set_effort(options.effort);
  return request;
}

absl::Status Bench(const Client& client, const Options& options) {
  KG_ASSIGN_OR_RETURN(const Graph graph, ReadGraph(options.file));
  const auto& [entities, relations] = graph.labels;
  std::vector<v1::PredictRequest> requests;
  for (const auto [head, relation, tail] : graph.triples) {
    requests.push_back(RequestFor(entities[head], relations[relation], "?", options));
    requests.push_back(RequestFor("?", relations[relation], entities[tail], options));
  }
  Rng(0).Shuffle(requests);
  KG_RETURN_IF_ERROR(client.ListModels().status());  // Connects before the clock starts.
  const LoadReport report = GenerateLoad(client, requests, options.load);
  if (report.answered == 0) return report.first_failure;
  fmt::print("{}", options.json ? AsJson(report) : AsText(report));
  return absl::OkStatus();
}

absl::Status Predict(const Client& client, const Options& options) {
  if ((options.head == "?") == (options.tail == "?")) {
    return InvalidArgument("write '?', in quotes, for either the head or the tail");
  }
  return Print(client.Predict(RequestFor(options.head, options.relation, options.tail, options)),
               options);
}

absl::Status Score(const Client& client, const Options& options) {
  v1::ScoreRequest request;
  request.set_model(options.model);
  v1::Triple& triple = *request.add_triples();
  triple.set_head(options.head);
  triple.set_relation(options.relation);
  triple.set_tail(options.tail);
  const absl::StatusOr<v1::ScoreResponse> response = client.Score(request);
  KG_RETURN_IF_ERROR(response.status());
  for (const v1::ScoreResponse::Result& result : response->results()) {
    KG_RETURN_IF_ERROR(ToStatus(result.error()));
  }
  return Print(response, options);
}

CLI::App* AddCommand(CLI::App& app, const std::string& name, const std::string& help,
                     Options& options) {
  CLI::App* command = app.add_subcommand(name, help);
  command->add_option("--server", options.server, "Where kgserve listens")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  command->add_flag("--json", options.json, "Print the response as JSON");
  return command;
}

void AddTriple(CLI::App& command, Options& options) {
  command.add_option("HEAD", options.head)->required();
  command.add_option("RELATION", options.relation)->required();
  command.add_option("TAIL", options.tail)->required();
  command.add_option("--model", options.model, "Needed if several are served")->type_name("NAME");
  command.footer("Put -- before the labels if one of them begins with a dash.");
}

int Main(int argc, char** argv) {
  CLI::App app("Queries a kgserve daemon.", "kgctl");
  app.require_subcommand(1);
  app.set_version_flag("--version", KGSERVE_VERSION);
  Options options;

  CLI::App* predict =
      AddCommand(app, "predict", "The best heads or tails; write '?' for that one", options);
  AddTriple(*predict, options);
  CLI::App* bench = AddCommand(app, "bench", "Measure the daemon under load", options);
  bench->add_option("--file", options.file, "Triples, each asked from both sides")->required();
  bench->add_option("--model", options.model, "Needed if several are served")->type_name("NAME");
  bench->add_option("--seconds", options.load.seconds)->check(CLI::Range(0.01, 3600.0));
  bench->add_option("--rate", options.load.rate)->check(CLI::Range(0.0, 1e6));
  bench->add_option("--in-flight", options.load.in_flight)->check(CLI::Range(1, 10'000));
  for (CLI::App* command : {predict, bench}) {
    command->add_option("-k", options.k, "How many answers")
        ->check(CLI::Range(1, std::numeric_limits<int>::max()))
        ->capture_default_str();
    command->add_flag("--include-known", options.include_known,
                      "Keep facts that the model was given");
    command->add_option("--search", options.search)
        ->check(CLI::IsMember(SearchModes()))
        ->capture_default_str();
    command->add_option("--effort", options.effort, "Multiplies the index's effort");
  }
  CLI::App* score = AddCommand(app, "score", "The score of a triple", options);
  AddTriple(*score, options);
  AddCommand(app, "models", "The models being served", options);
  CLI11_PARSE(app, argc, argv);

  return RunProgram("kgctl", [&] {
    for (const std::string_view argument : std::span(argv + 1, argc - 1)) {
      if (!IsUtf8(argument)) return InvalidArgument("{} is not UTF-8", Quoted(argument));
    }
    const Client client(options.server);
    if (predict->parsed()) return Predict(client, options);
    if (bench->parsed()) return Bench(client, options);
    if (score->parsed()) return Score(client, options);
    return Print(client.ListModels(), options);
  });
}

}  // namespace
}  // namespace kgserve

int main(int argc, char** argv) { return kgserve::Main(argc, argv); }
