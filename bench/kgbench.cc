// kgserve's side of the benchmarks that need more than a whole command's time. compare.py runs it
// beside the peers. Each mode prints one JSON object.
//
//   kgbench search MODEL QUERIES          top 10 in process, from labels to labels
//   kgbench grpc ADDRESS QUERIES          the same through a daemon
//   kgbench train TRAIN [KEY=VALUE...]    optimiser steps
//   kgbench product                       oneDNN's bare rate, in the type that training uses

#include <algorithm>
#include <stdexcept>

#include "client/client.h"
#include "core/base/program.h"
#include "core/base/status.h"
#include "core/graph/triple_reader.h"
#include "core/kernels/rows.h"
#include "core/models/registry.h"
#include "core/predict/predictor.h"
#include "trainer/defaults.h"
#include "trainer/progress.h"
#include "trainer/trainer.h"

namespace kgserve {
namespace {

constexpr int kBatch = 256;

// The median of call(0), call(1), ... over about a second, after a few calls to warm up.
double MedianSeconds(absl::FunctionRef<void(int)> call) {
  constexpr int kWarmUp = 2;
  for (int i = 0; i < kWarmUp; ++i) call(i);
  std::vector<double> seconds;
  for (const Stopwatch total; total.Seconds() < 1 || seconds.size() < 3;) {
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
  const auto& [entities, relations] = graph.labels;
  std::vector<Predictor::Request> requests;
  for (const auto [head, relation, tail] : graph.triples) {
    requests.push_back({{entities[head], relations[relation], ""}});
    requests.push_back({{"", relations[relation], entities[tail]}});
  }
  Rng(0).Shuffle(requests);
  return requests;
}

template <typename T>
std::span<const T> Nth(const std::vector<T>& items, size_t n, size_t size) {
  return std::span(items).subspan(n % (items.size() / size) * size, size);
}

absl::Status Search(const std::string& model, const std::string& queries) {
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

absl::Status Grpc(const std::string& address, const std::string& queries) {
  KG_ASSIGN_OR_RETURN(const Graph graph, ReadGraph(queries));
  std::vector<v1::PredictRequest> requests;
  for (const Predictor::Request& asked : RequestsOf(graph)) {
    v1::PredictRequest& request = requests.emplace_back();
    request.set_head(std::string(asked.pattern.head));
    request.set_relation(std::string(asked.pattern.relation));
    request.set_tail(std::string(asked.pattern.tail));
  }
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
  if (args.size() == 3 && args[0] == "search") return Search(args[1], args[2]);
  if (args.size() == 3 && args[0] == "grpc") return Grpc(args[1], args[2]);
  if (args.size() >= 2 && args[0] == "train") return Train(args[1], args.subspan(2));
  if (args.size() == 1 && args[0] == "product") return Product();
  return InvalidArgument("want search, grpc, train or product; bench/kgbench.cc has the usage");
}

}  // namespace
}  // namespace kgserve

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  return kgserve::RunProgram("kgbench", [&] { return kgserve::Dispatch(args); });
}
