// kgserve's side of the benchmarks that need more than a whole command's time. compare.py runs it
// beside the peers. Each mode prints one JSON object.
//
//   kgbench search MODEL QUERIES          top 10 in process, from labels to labels
//   kgbench curve|recall MODEL QUERIES    the same through the index, and what it finds
//   kgbench problem MODEL QUERIES OUT     those queries and their answers, as tensors
//   kgbench grpc ADDRESS QUERIES          the same through a daemon
//   kgbench empty                         serves calls that do no work, until it is stopped
//   kgbench read FILE                     reads triples, and prints nothing
//   kgbench train TRAIN [KEY=VALUE...]    optimiser steps
//   kgbench product                       oneDNN's bare rate, in the type that training uses

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "cli/grpc_speed.h"
#include "client/client.h"
#include "core/base/program.h"
#include "core/base/resources.h"
#include "core/base/status.h"
#include "core/graph/triple_reader.h"
#include "core/kernels/rows.h"
#include "core/models/registry.h"
#include "core/predict/predictor.h"
#include "core/predict/table_scorer.h"
#include "core/store/tensor_file.h"
#include "kgserve/v1/link_prediction.grpc.pb.h"
#include "trainer/defaults.h"
#include "trainer/progress.h"
#include "trainer/trainer.h"

namespace kgserve {
namespace {

constexpr int kBatch = 256;

// The median of call(0), call(1), ... over about `budget` seconds, after a few calls to warm up.
double MedianSeconds(absl::FunctionRef<void(int)> call, double budget = 1) {
  constexpr int kWarmUp = 2;
  for (int i = 0; i < kWarmUp; ++i) call(i);
  std::vector<double> seconds;
  for (const Stopwatch total; total.Seconds() < budget || seconds.size() < 3;) {
    const Stopwatch one;
    call(kWarmUp + static_cast<int>(seconds.size()));
    seconds.push_back(one.Seconds());
  }
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

// The tail and the head query of each triple, shuffled.
std::vector<Predictor::Request> RequestsOf(const Graph& graph) {
  const Vocabulary& entities = graph.labels.entities;
  const Vocabulary& relations = graph.labels.relations;
  std::vector<Predictor::Request> requests;
  for (const auto [head, relation, tail] : graph.triples) {
    requests.push_back(
        {.pattern = {entities[head], relations[relation], ""}, .search = Search::kExact});
    requests.push_back(
        {.pattern = {"", relations[relation], entities[tail]}, .search = Search::kExact});
  }
  Rng(0).Shuffle(requests);
  return requests;
}

template <typename T>
std::span<const T> Nth(const std::vector<T>& items, size_t n, size_t size) {
  return std::span(items).subspan(n % (items.size() / size) * size, size);
}

absl::Status Exact(const std::string& model, const std::string& queries) {
  ThreadPool pool(AvailableCpus());
  KG_ASSIGN_OR_RETURN(const std::unique_ptr<Predictor> predictor, Predictor::Load(model, pool));
  KG_ASSIGN_OR_RETURN(const Graph graph, ReadGraph(queries));
  const std::vector<Predictor::Request> requests = RequestsOf(graph);
  // A projected model works out each relation's bias on first use.
  if (predictor->file().model->projection() != nullptr) predictor->Predict(requests);
  const auto time = [&](size_t size) {
    return MedianSeconds([&](int i) {
      for (const auto& result : predictor->Predict(Nth(requests, i, size)))
        Require(result.status());
    });
  };
  fmt::print("{{\"one\": {}, \"batch\": {}}}\n", time(1), time(kBatch));
  return absl::OkStatus();
}

// Recall and speed of one way of asking, against the exact answers.
nlohmann::json Measure(const Predictor& predictor, std::vector<Predictor::Request> requests,
                       std::span<const absl::StatusOr<Predictor::Answers>> truth, Search search,
                       float effort) {
  for (Predictor::Request& request : requests)
    std::tie(request.search, request.effort) = std::pair(search, effort);
  predictor.Predict(Nth(requests, 0, 1));
  const Stopwatch first_pass;
  const auto results = predictor.Predict(requests);
  const double first_seconds = first_pass.Seconds();
  double recall = 0;
  double indexed = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    Require(results[i].status());
    const auto& best = truth[i]->best;
    for (const Predictor::Answer& answer : results[i]->best)
      recall +=
          static_cast<double>(std::ranges::count(best, answer.label, &Predictor::Answer::label)) /
          static_cast<double>(best.size());
    indexed += results[i]->exact ? 0 : 1;
  }
  const auto count = static_cast<double>(requests.size());
  const auto seconds_each = [&](size_t size) {
    return MedianSeconds([&](int i) { predictor.Predict(Nth(requests, i, size)); }, 0.3) /
           static_cast<double>(size);
  };
  const double seconds =
      first_seconds > 0.3 ? first_seconds / count : seconds_each(requests.size());
  return {{"effort", effort},
          {"recall", recall / count},
          {"indexed", indexed / count},
          {"one", seconds_each(1)},
          {"rate", 1 / seconds}};
}

// With `curve`, at several efforts and as the peers are asked: with no known facts to leave out.
absl::Status Approximate(const std::string& model, const std::string& queries, bool curve) {
  ThreadPool pool(AvailableCpus());
  KG_ASSIGN_OR_RETURN(const std::unique_ptr<Predictor> predictor, Predictor::Load(model, pool));
  KG_ASSIGN_OR_RETURN(const Graph graph, ReadGraph(queries));
  std::vector<Predictor::Request> requests = RequestsOf(graph);
  for (Predictor::Request& request : requests)
    std::tie(request.include_known, request.confidence) = std::pair(curve, !curve);
  const auto truth = predictor->Predict(requests);
  const std::vector few(requests.begin(), requests.begin() + 2 * kBatch);
  nlohmann::json report = {{"exact", Measure(*predictor, few, truth, Search::kExact, 1)}};
  if (curve) {
    for (const float effort : {0.18F, 0.25F, 0.35F, 0.5F, 0.7F, 1.0F, 1.4F, 2.0F})
      report["curve"].push_back(Measure(*predictor, requests, truth, Search::kApproximate, effort));
  } else {
    report["approximate"] = Measure(*predictor, requests, truth, Search::kApproximate, 1);
    report["auto"] = Measure(*predictor, requests, truth, Search::kAuto, 1);
  }
  fmt::print("{}\n", report.dump());
  return absl::OkStatus();
}

// What the peers need: the vectors of the same queries, and the true top 10 with no filter.
absl::Status Problem(const std::string& model, const std::string& queries, const std::string& out) {
  ThreadPool pool(AvailableCpus());
  KG_ASSIGN_OR_RETURN(const ModelFile file, LoadModel(model, pool));
  KG_ASSIGN_OR_RETURN(const Graph graph, ReadGraph(queries));
  const TableScorer scorer(*file.model, file.spec.reciprocal, file.weights, pool);
  std::vector<Scorer::TopKTask> tasks;
  for (const Predictor::Request& request : RequestsOf(graph)) {
    const auto [head, relation, tail] = request.pattern;
    const Triple ids = {file.labels.entities.Find(head), file.labels.relations.Find(relation),
                        file.labels.entities.Find(tail)};
    tasks.push_back({QuestionOf(ids, tail.empty() ? Side::kTail : Side::kHead), {}, 10});
  }
  Matrix vectors(static_cast<int>(tasks.size()), scorer.exact().rows().cols);
  scorer.Encode(QuestionsOf<Scorer::TopKTask>(tasks), [&](auto encoded, auto indices) {
    for (size_t i = 0; i < encoded.size(); ++i) Convert(encoded[i].vector, vectors[indices[i]]);
  });
  std::vector<int> truth;
  for (const Ranking& ranking : scorer.TopK(tasks)) {
    for (const Match& match : ranking.matches) truth.push_back(match.entity);
  }
  return WriteTensorFile(out, {},
                         {TensorOf("queries", vectors), TensorOf("truth", DataType::kI32, truth)})
      .status();
}

absl::Status Grpc(const std::string& address, const std::string& queries) {
  KG_ASSIGN_OR_RETURN(const Graph graph, ReadGraph(queries));
  std::vector<v1::PredictRequest> requests;
  for (const Predictor::Request& asked : RequestsOf(graph)) {
    v1::PredictRequest& request = requests.emplace_back();
    request.set_head(std::string(asked.pattern.head));
    request.set_relation(std::string(asked.pattern.relation));
    request.set_tail(std::string(asked.pattern.tail));
  }
  SpeedUpGrpc();
  const Client client(address);
  const double one =
      MedianSeconds([&](int i) { Require(client.Predict(Nth(requests, i, 1)[0]).status()); });
  const double batch = MedianSeconds([&](int i) {
    v1::BatchPredictRequest request;
    for (const v1::PredictRequest& item : Nth(requests, i, kBatch)) *request.add_requests() = item;
    Require(client.BatchPredict(request).status());
  });
  fmt::print("{{\"one\": {}, \"batch\": {}}}\n", one, batch);
  return absl::OkStatus();
}

// The most that gRPC gives: ten answers that are ready, sent from the thread that took the call.
absl::Status ServeEmptyCalls() {
  struct Service : v1::LinkPrediction::CallbackService {
    grpc::ServerUnaryReactor* Predict(grpc::CallbackServerContext* context,
                                      const v1::PredictRequest* request,
                                      v1::PredictResponse* response) override {
      for (int i = 0; i < 10; ++i)
        response->add_predictions()->set_label(request->head() + request->tail());
      return Finish(context);
    }
    grpc::ServerUnaryReactor* ListModels(grpc::CallbackServerContext* context,
                                         const v1::ListModelsRequest* /*request*/,
                                         v1::ListModelsResponse* /*response*/) override {
      return Finish(context);
    }
    static grpc::ServerUnaryReactor* Finish(grpc::CallbackServerContext* context) {
      grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
      reactor->Finish(grpc::Status::OK);
      return reactor;
    }
  } service;
  SpeedUpGrpc();
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  fmt::print("listening on 127.0.0.1:{}\n", port);
  std::fflush(stdout);
  server->Wait();
  return absl::OkStatus();
}

// Operations a second of a large square product on every thread: the most that oneDNN gives.
template <typename T>
double BareProductRate(ThreadPool& pool) {
  constexpr int kSize = 1024;
  Matrix values(kSize, kSize);
  Rng(0).FillSymmetric(values.values(), 1);
  BasicMatrix<T> operand(kSize, kSize);
  Convert(values.values(), operand.values());
  std::vector<Matrix> results(pool.threads(), values);
  const double seconds = MedianSeconds([&](int) {
    pool.ParallelFor(pool.threads(), [&](int i) {
      Multiply(operand.view(), operand.view(), Transpose::kNeither, results[i].view());
    });
  });
  return 2.0 * kSize * kSize * kSize * pool.threads() / seconds;
}

absl::Status Train(const std::string& path, std::span<const std::string> assignments) {
  Choices choices;
  for (const std::string& text : assignments) {
    choices[text.substr(0, text.find('='))] = text.substr(text.find('=') + 1);
  }
  ThreadPool pool(AvailableCpus());
  KG_ASSIGN_OR_RETURN(const Graph graph, ReadGraph(path));
  const FactIndex facts(graph.labels.entities.size(), graph.labels.relations.size(),
                        {graph.triples}, pool);
  KG_ASSIGN_OR_RETURN(
      const Settings settings,
      ResolveSettings(choices, {facts.entities(), facts.relations(), facts.size()}));
  KG_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, CreateModel(settings.spec));
  Weights weights = InitialWeights(*model, settings, facts.entities(), facts.relations(), pool);
  Trainer trainer(*model, settings, facts, weights, pool);
  Epoch epoch = trainer.MakeEpoch(facts, 0);
  const double step = MedianSeconds([&](int i) {
    trainer.Step({epoch.Batch(i % epoch.steps()), facts}, {i, settings.learning_rate});
  });

  const auto rows = static_cast<double>(epoch.Batch(0).size());
  const double operations =
      6 * rows * Sampler::SizeFor(facts.entities(), settings) * model->layout().query_width;
  fmt::print("{{\"examples_per_second\": {}, \"product_rate\": {}}}\n", rows / step,
             operations / step);
  return absl::OkStatus();
}

absl::Status Product() {
  ThreadPool pool(AvailableCpus());
  fmt::print("{{\"rate\": {}}}\n",
             HasFastBFloat16() ? BareProductRate<BFloat16>(pool) : BareProductRate<float>(pool));
  return absl::OkStatus();
}

absl::Status Dispatch(std::span<const std::string> args) {
  if (args.size() == 3 && args[0] == "search") return Exact(args[1], args[2]);
  if (args.size() == 3 && (args[0] == "curve" || args[0] == "recall"))
    return Approximate(args[1], args[2], args[0] == "curve");
  if (args.size() == 2 && args[0] == "read") return ReadGraph(args[1]).status();
  if (args.size() == 1 && args[0] == "empty") return ServeEmptyCalls();
  if (args.size() == 4 && args[0] == "problem") return Problem(args[1], args[2], args[3]);
  if (args.size() == 3 && args[0] == "grpc") return Grpc(args[1], args[2]);
  if (args.size() >= 2 && args[0] == "train") return Train(args[1], args.subspan(2));
  if (args.size() == 1 && args[0] == "product") return Product();
  return InvalidArgument("there is no such mode; bench/kgbench.cc has the usage");
}

}  // namespace
}  // namespace kgserve

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  return kgserve::RunProgram("kgbench", [&] { return kgserve::Dispatch(args); });
}
