#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <map>
#include <span>

#include "cli/between.h"
#include "cli/grpc_speed.h"
#include "cli/read_flags.h"
#include "client/commands.h"
#include "core/base/program.h"
#include "core/base/resources.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/line_reader.h"
#include "server/grpc_server.h"
#include "server/model_store.h"

namespace kgserve {
namespace {

using Run = absl::Status (*)(const Client&, const Options&);

struct Invocation {
  std::string server = "127.0.0.1:50051";
  std::string local;
  double timeout = 60;
  ClientOptions connection;  // With paths in place of keys and the token.
  Options options;
  Run run = nullptr;
};

// Declares one command's flags.
class Command {
 public:
  Command(CLI::App& app, const std::string& name, const std::string& help, Run run,
          Invocation& call)
      : flags_(*app.add_subcommand(name, help)),
        options_(call.options),
        query_(call.options.query) {
    flags_.callback([&call, run] { call.run = run; });
    flags_.add_option("--server", call.server, "Where kgserve listens")
        ->type_name("HOST:PORT")
        ->capture_default_str();
    flags_.add_option("--local", call.local, "Answer from this model file, with no server")
        ->type_name("M.kge")
        ->excludes("--server");
    flags_.add_option("--model", *query_.mutable_model(), "Needed if several are served")
        ->type_name("NAME");
    flags_.add_option("--timeout", call.timeout, "Seconds that a call may take")
        ->check(Between(0.001, 1e6))
        ->capture_default_str();
    AddConnectionFlags(call.connection);
    flags_.add_flag_callback(
        "--json", [&call] { call.options.style = Style::kJson; }, "Print each response as JSON");
    flags_
        .add_flag_callback(
            "--csv", [&call] { call.options.style = Style::kCsv; }, "Print CSV")
        ->excludes("--json");
  }

  CLI::App& flags() { return flags_; }

  // Each label is an option of its own, since CLI11 would split one in brackets if it were in a
  // list.
  Command& Takes(std::initializer_list<const char*> names, const std::string& help,
                 const std::string& file_help) {
    CLI::Option* file =
        flags_.add_option("--file", options_.file, file_help + "; - for standard input")
            ->type_name("FILE");
    const auto take = [&options = options_](const std::string& label) {
      options.arguments.push_back(label);
    };
    for (const char* name : names)
      flags_.add_option_function<std::string>(name, take, help)->excludes(file);
    flags_.footer("Put -- before the labels if one of them begins with a dash.");
    return *this;
  }

  Command& Triples(const std::string& help, const std::string& file_help) {
    AddReadFlags(flags_, options_.read);
    return Takes({"HEAD", "RELATION", "TAIL"}, help, file_help);
  }

  Command& Labels(const char* what, const std::string& help) {
    flags_.add_option("--encoding", options_.read.encoding, "Of --file; UTF-8 unless told");
    return Takes({what}, help, "Several, one a line");
  }

  Command& Count(const std::string& help) {
    flags_
        .add_option_function<int>(
            "-k", [&query = query_](int k) { query.set_k(k); }, help)
        ->check(CLI::Range(1, 1'000'000));
    return *this;
  }

  Command& Kinds() {
    return OneOf<v1::Kind>(
        "--kind",
        {{"entity", v1::KIND_ENTITY}, {"relation", v1::KIND_RELATION}, {"type", v1::KIND_TYPE}},
        [&options = options_](v1::Kind kind) { options.kind = kind; }, "entity unless told");
  }

  Command& Type() {
    flags_.add_option("--type", *query_.mutable_type(), "Only entities of this type")
        ->type_name("TYPE");
    return *this;
  }

  Command& Searches() {
    flags_.add_flag_callback(
        "--explain", [&query = query_] { query.set_explain(2); },
        "Give each answer's two strongest reasons");
    Switch("--exclude-linked", &v1::PredictRequest::set_exclude_linked,
           "Leave out pairs that any known fact links");
    return OneOf<v1::Search>(
        "--search",
        {{"auto", v1::SEARCH_AUTO},
         {"exact", v1::SEARCH_EXACT},
         {"approximate", v1::SEARCH_APPROXIMATE}},
        [&query = query_](v1::Search search) { query.set_search(search); }, "auto unless told");
  }

  Command& Queries() {
    Count("How many answers; 10 unless told").Type().Searches();
    Switch("--include-known", &v1::PredictRequest::set_include_known,
           "Keep facts that the model was given");
    Switch("--rerank", &v1::PredictRequest::set_rerank,
           "Order the best answers by paths of known facts too");
    Switch("--seen-only", &v1::PredictRequest::set_seen_only,
           "Only entities already seen on that side of the relation");
    Switch("--omit-confidence", &v1::PredictRequest::set_omit_confidence,
           "Saves a second search where there is a restriction");
    flags_
        .add_option_function<float>(
            "--effort", [&query = query_](float effort) { query.set_effort(effort); },
            "Multiplies the index's effort")
        ->check(Between(0.001, 1000.0));
    return *this;
  }

 private:
  void AddConnectionFlags(ClientOptions& options) {
    constexpr const char* kGroup = "Connection";
    flags_.add_flag("--tls", options.tls, "Use TLS, as each --tls- flag does too")->group(kGroup);
    for (const auto& [flag, path, help] :
         {std::tuple("--tls-ca", &options.authority, "Trust this authority, and not the system's"),
          {"--tls-cert", &options.certificate, "A client certificate"},
          {"--tls-key", &options.key, "Its key"},
          {"--token-file", &options.token, "Send the first token in this file"}}) {
      flags_.add_option(flag, *path, help)->type_name("FILE")->group(kGroup);
    }
    flags_.get_option("--tls-cert")->needs(flags_.get_option("--tls-key")->needs("--tls-cert"));
    flags_.add_option("--tls-name", options.server_name, "The name in the server's certificate")
        ->type_name("NAME")
        ->group(kGroup);
    flags_.add_flag("--insecure", options.insecure, "Send the token beyond loopback without TLS")
        ->group(kGroup);
    flags_
        .add_option("--attempts", options.attempts,
                    "At a server that is unreachable or overloaded; 5, or 1 for bench")
        ->check(CLI::Range(1, 5))
        ->group(kGroup);
  }

  void Switch(const std::string& flag, void (v1::PredictRequest::*set)(bool),
              const std::string& help) {
    flags_.add_flag_callback(
        flag, [&query = query_, set] { (query.*set)(true); }, help);
  }

  template <typename T>
  Command& OneOf(const std::string& flag, const std::map<std::string, T>& values,
                 std::function<void(T)> set, const std::string& help) {
    flags_
        .add_option_function<std::string>(
            flag, [=](const std::string& name) { set(values.at(name)); }, help)
        ->check(CLI::IsMember(values));
    return *this;
  }

  CLI::App& flags_;
  Options& options_;
  v1::PredictRequest& query_;
};

void AddCommands(CLI::App& app, Invocation& call) {
  Options& options = call.options;
  CLI::App& predict =
      Command(app, "predict", "The best heads, tails or relations", RunPredict, call)
          .Triples("A label, or '?' for the one to predict",
                   "Queries, as a file of triples with ? or nothing for one part")
          .Queries()
          .flags();
  predict.add_option("--candidates", options.candidates_file, "Only these answers, one a line")
      ->type_name("FILE");
  predict
      .add_option("--facts", options.facts_file,
                  "Triples that describe an entity which the model lacks")
      ->type_name("FILE");
  Command(app, "explain", "The paths of known facts that support a triple", RunExplain, call)
      .Triples("", "Triples")
      .Count("How many; 3 unless told");
  Command(app, "score", "How plausible a triple is", RunScore, call).Triples("", "Triples");
  Command(app, "discover", "The most confident missing facts", RunDiscover, call)
      .Labels("RELATION", "All unless told")
      .Count("How many facts; 100, or all above --min-confidence")
      .Searches()
      .flags()
      .add_option("--min-confidence", options.min_confidence)
      ->check(Between(0.0, 1.0));
  Command(app, "similar", "The entities most like one", RunSimilar, call)
      .Labels("ENTITY", "")
      .Count("How many; 10 unless told")
      .Type();
  Command(app, "lookup", "Labels, from the start of a label or name", RunLookup, call)
      .Labels("PREFIX", "In any case")
      .Count("How many; 10 unless told")
      .Kinds();
  Command(app, "embeddings", "The vectors of entities or relations", RunEmbeddings, call)
      .Labels("LABEL", "")
      .Kinds();
  Command(app, "models", "The models being served", RunModels, call).flags();

  CLI::App& bench =
      Command(app, "bench", "Throughput and latency under load", RunBench, call).Queries().flags();
  bench
      .add_option("--file", options.file,
                  "Queries, or triples to ask from both sides; otherwise the commonest labels")
      ->type_name("FILE");
  AddReadFlags(bench, options.read);
  bench.preparse_callback([&call](size_t) { call.connection.attempts = 1; });
  bench.option_defaults()->always_capture_default();
  bench.add_option("--seconds", options.load.seconds, "How long")->check(Between(0.01, 3600.0));
  bench.add_option("--rate", options.load.rate, "Calls a second; 0 starts each when another ends")
      ->check(Between(0.0, 1e6));
  bench.add_option("--in-flight", options.load.in_flight, "The most calls open at once")
      ->check(CLI::Range(1, 10'000));
}

absl::StatusOr<ClientOptions> WithFilesRead(ClientOptions options) {
  for (std::string* file : {&options.authority, &options.certificate, &options.key}) {
    if (file->empty()) continue;
    KG_ASSIGN_OR_RETURN(std::string text, ReadText(*file));
    if (text.find("-----BEGIN") == std::string::npos) return InvalidArgument("{}: not PEM", *file);
    *file = std::move(text);
  }
  if (!options.token.empty()) {
    KG_ASSIGN_OR_RETURN(const std::vector<std::string> tokens, ReadTokens(options.token));
    options.token = tokens[0];
  }
  return options;
}

absl::Status Invoke(const Invocation& call) {
  KG_ASSIGN_OR_RETURN(ClientOptions connection, WithFilesRead(call.connection));
  connection.timeout =
      std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(call.timeout));
  if (call.local.empty()) return call.run(Client(call.server, connection), call.options);

  spdlog::set_level(spdlog::level::off);
  ThreadPool pool(AvailableCpus(), ThreadPool::Driver::kTasks);
  ModelStore store({call.local}, pool);
  KG_RETURN_IF_ERROR(store.Refresh());
  const Guard guard;
  Service service(store, guard, pool, {.calls = INT_MAX / 2, .bulk_bytes = INT64_MAX});
  service.Open();
  const std::unique_ptr<GrpcServer> server = GrpcServer::StartInProcess(service);
  return call.run(Client(server->channel(), connection.timeout), call.options);
}

int Main(int argc, char** argv) {
  CLI::App app("Queries a kgserve daemon, or a model file.", "kgctl");
  app.require_subcommand(1);
  app.set_version_flag("--version", KGSERVE_VERSION);
  Invocation call;
  AddCommands(app, call);
  CLI11_PARSE(app, argc, argv);
  SpeedUpGrpc();

  return RunProgram("kgctl", [&] {
    for (const std::string_view argument : std::span(argv + 1, argc - 1)) {
      if (!IsUtf8(argument)) return InvalidArgument("{} is not UTF-8", Quoted(argument));
    }
    return Invoke(call);
  });
}

}  // namespace
}  // namespace kgserve

int main(int argc, char** argv) { return kgserve::Main(argc, argv); }
