#include "trainer/fit.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/models/registry.h"
#include "trainer/defaults.h"
#include "trainer/holdout.h"
#include "trainer/streams.h"

namespace kgserve {
namespace {

// Of a time limit, the share that is kept for learning a held-out slice.
constexpr double kAbsorbShare = 0.2;

// Each triple of a round's validation is ranked against every entity, so large graphs get fewer.
int64_t MostToValidate(const GraphSize& graph) {
  return std::clamp(2'000'000'000 / graph.entities, 2'000, 20'000);
}

// A tenth of a small graph, a twentieth of a larger one.
int64_t HoldoutSize(const GraphSize& graph) {
  const int64_t size = std::max(std::min<int64_t>(graph.triples / 10, 1'000), graph.triples / 20);
  return std::min({size, MostToValidate(graph), int64_t{10'000}});
}

// A triple that training has seen says nothing about prediction.
absl::Status DropTrainedOn(const FactIndex& train, std::vector<Triple>& valid, Progress& progress) {
  const auto dropped = static_cast<int64_t>(
      std::erase_if(valid, [&](const Triple& t) { return !t.HasUnknown() && train.Contains(t); }));
  if (std::ranges::all_of(valid, &Triple::HasUnknown)) {
    return InvalidArgument(
        "nothing to validate on: each validation triple is in the training file too, or has a "
        "label that the training file lacks");
  }
  if (dropped > 0) {
    progress.Note(
        fmt::format("{} validation triples are in the training file too, and do not count",
                    WithCommas(dropped)));
  }
  return absl::OkStatus();
}

std::string MetricsJson(const FitResult& result, double epochs) {
  nlohmann::ordered_json json = {{"epochs", epochs}, {"valid_triples", result.validation.triples}};
  if (result.validation.triples > 0) {
    json["valid_mrr"] = result.validation.overall.mrr;
    json["baseline_mrr"] = result.baseline.overall.mrr;
  }
  return json.dump();
}

}  // namespace

absl::StatusOr<FitResult> Fit(Graph graph, std::optional<std::vector<Triple>> valid,
                              const Choices& choices, ThreadPool& pool, const Stopwatch& clock,
                              Progress& progress) {
  const GraphSize size = {graph.labels.entities.size(), graph.labels.relations.size(),
                          std::ssize(graph.triples)};
  KG_ASSIGN_OR_RETURN(const Settings settings, ResolveSettings(choices, size));
  KG_ASSIGN_OR_RETURN(std::unique_ptr<Model> model, CreateModel(settings.spec));
  const auto index = [&](std::span<const Triple> facts, std::span<const Triple> more = {}) {
    return FactIndex(size.entities, size.relations, {facts, more}, pool);
  };

  Holdout holdout;
  if (!valid) {
    holdout = HoldOut(graph.triples, size.entities, size.relations, HoldoutSize(size),
                      RngFor(settings, Stream::kHoldout));
  }
  const FactIndex train = index(valid ? graph.triples : std::exchange(holdout.kept, {}));
  if (valid) KG_RETURN_IF_ERROR(DropTrainedOn(train, *valid, progress));
  const std::vector<Triple>& validation = valid ? *valid : holdout.held;
  const FactIndex truth = index(graph.triples, validation);
  progress.Note(fmt::format("training {} of dim {} on {} triples, validating on {}{}",
                            settings.spec.name, settings.spec.dim, WithCommas(train.size()),
                            WithCommas(std::ssize(validation)), valid ? "" : " held out"));

  std::vector<Triple> sample = validation;
  RngFor(settings, Stream::kValidation).Shuffle(sample);
  sample.resize(std::min(std::ssize(sample), MostToValidate(size)));
  const auto evaluate = [&](const Weights& weights, std::span<const Triple> triples) {
    return Evaluate(Scorer(*model, settings.spec.reciprocal, weights, pool), triples, truth);
  };

  FitResult result = {};
  result.baseline = EvaluateBaseline(train, validation, truth);
  const double deadline = settings.max_time > 0 ? settings.max_time : INFINITY;
  TrainingRun run(*model, settings, train, pool, clock, progress);
  KG_ASSIGN_OR_RETURN(result.stop,
                      run.Train({[&](const Weights& weights) { return evaluate(weights, sample); },
                                 std::ssize(sample)},
                                deadline * (holdout.held.empty() ? 1 : 1 - kAbsorbShare)));
  result.validation =
      sample.size() == validation.size() ? run.best_validation() : evaluate(run.best(), validation);
  if (!holdout.held.empty()) {
    progress.Note("learning the held-out triples too");
    KG_RETURN_IF_ERROR(run.Absorb(index(holdout.held), truth, deadline));
  }

  ModelFile& file = result.file;
  file.spec = settings.spec;
  file.model = std::move(model);
  file.weights = std::move(run.best());
  file.labels = std::move(graph.labels);
  file.train = std::move(graph.triples);
  if (valid) file.valid = *std::move(valid);
  std::erase_if(file.valid, [](const Triple& triple) { return triple.HasUnknown(); });
  file.settings = ToJson(settings);
  file.metrics = MetricsJson(result, run.best_epochs());
  return result;
}

}  // namespace kgserve
