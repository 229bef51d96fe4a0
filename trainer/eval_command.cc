#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/status.h"
#include "core/base/text.h"
#include "trainer/commands.h"
#include "trainer/index_cost.h"
#include "trainer/reliability.h"

namespace kgserve {
namespace {

using Json = nlohmann::ordered_json;

// Each finding in both forms.
struct Report {
  Json json = Json::object();
  std::string text;
};

Json ToJson(const Metrics& metrics, int64_t triples) {
  return {{"mrr", metrics.mrr},
          {"mean_rank", metrics.mean_rank},
          {"hits_at_1", metrics.hits_at_1},
          {"hits_at_3", metrics.hits_at_3},
          {"hits_at_10", metrics.hits_at_10},
          {"triples", triples}};
}

void AddRanking(const Evaluation& evaluation, Report& report) {
  const int64_t known = evaluation.triples - evaluation.unknown_triples;
  report.json = ToJson(evaluation.overall, evaluation.triples);
  report.json["tail"] = ToJson(evaluation.tail, evaluation.triples);
  report.json["head"] = ToJson(evaluation.head, evaluation.triples);
  report.json["unknown_triples"] = evaluation.unknown_triples;
  report.json["without_unknown"] = ToJson(evaluation.without_unknown, known);

  const auto add = [&](std::string_view name, const Metrics& metrics, int64_t triples) {
    report.text += fmt::format("{:<15} {:>7.4f} {:>10.1f} {:>7.4f} {:>7.4f} {:>8.4f} {:>10}\n",
                               name, metrics.mrr, metrics.mean_rank, metrics.hits_at_1,
                               metrics.hits_at_3, metrics.hits_at_10, WithCommas(triples));
  };
  report.text = fmt::format("{:<15} {:>7} {:>10} {:>7} {:>7} {:>8} {:>10}\n", "filtered", "MRR",
                            "mean rank", "Hits@1", "Hits@3", "Hits@10", "triples");
  add("both sides", evaluation.overall, evaluation.triples);
  add("tail", evaluation.tail, evaluation.triples);
  add("head", evaluation.head, evaluation.triples);
  if (evaluation.unknown_triples == 0) return;
  add("without unknown", evaluation.without_unknown, known);
  report.text += fmt::format("\nTriples with an unknown entity or relation, ranked at chance: {}\n",
                             WithCommas(evaluation.unknown_triples));
}

void AddIndexCost(const IndexCost& cost, int k, double exact_mrr, Report& report) {
  report.json["index"] = {{"exact_mrr", exact_mrr},
                          {"k", k},
                          {"recall", cost.recall},
                          {"indexed_share", cost.indexed_share}};
  report.text += fmt::format(
      "\nThe index answered {:.0f}% of the questions. Recall@{} is {:.4f}, and exact search has "
      "MRR {:.4f}.\n",
      100 * cost.indexed_share, k, cost.recall, exact_mrr);
}

void AddClassification(const Classification& result, Report& report) {
  report.json.update({{"accuracy", result.accuracy},
                      {"auc", result.auc},
                      {"calibration_error", result.calibration_error}});
  report.text += fmt::format(
      "\nTrue or false, on {} triples: accuracy {:.4f}, AUC {:.4f}, calibration error {:.4f}\n",
      WithCommas(result.triples), result.accuracy, result.auc, result.calibration_error);
}

void AddConfidence(const ConfidenceErrors& errors, Report& report) {
  report.json["confidence_error"] = {{"first", errors.first}, {"top_10", errors.top_10}};
  report.text += fmt::format(
      "\nCalibration error of confidence: {:.4f} for the first answer, {:.4f} over the top 10\n",
      errors.first, errors.top_10);
}

}  // namespace

absl::Status EvalCommand::Run(ThreadPool& pool) const {
  KG_ASSIGN_OR_RETURN(ModelFile loaded, LoadModel(model, pool));
  const Calibration& calibration = loaded.calibration;
  if (search != Search::kExact && !loaded.index)
    return InvalidArgument("{} has no index; `kgtrain index` builds one", model);
  if ((negatives && calibration.plausibility.rows() == 0) ||
      (confidence && calibration.tail.rows() + calibration.head.rows() == 0))
    return InvalidArgument("{} is not calibrated: it was made with too few validation triples",
                           model);
  const Labels& labels = loaded.labels;
  KG_ASSIGN_OR_RETURN(const std::vector<Triple> triples, ReadTriplesOf(labels, test, read));
  KG_ASSIGN_OR_RETURN(const std::vector<Triple> more,
                      known ? ReadTriples(*known, labels, read) : std::vector<Triple>());
  KG_ASSIGN_OR_RETURN(const std::vector<Triple> wrong,
                      negatives ? ReadTriplesOf(labels, *negatives, read) : std::vector<Triple>());
  const FactIndex truth(labels.entities.size(), labels.relations.size(),
                        {loaded.train, loaded.valid, triples, more}, pool);
  if (search == Search::kExact) loaded.index.reset();
  const Predictor predictor(std::move(loaded), pool);

  Report report;
  const Evaluation exact = Evaluate(predictor.scorer(), triples, truth);
  if (search == Search::kExact) {
    AddRanking(exact, report);
  } else {
    const IndexCost cost = EvaluateSearch(predictor.scorer(), search, k, triples, truth);
    AddRanking(cost.evaluation, report);
    AddIndexCost(cost, k, exact.overall.mrr, report);
  }
  if (negatives) AddClassification(Classify(predictor, triples, wrong), report);
  if (const auto errors = confidence ? CheckConfidence(predictor, triples) : std::nullopt)
    AddConfidence(*errors, report);
  fmt::print("{}", json ? report.json.dump() + "\n" : report.text);
  return absl::OkStatus();
}

}  // namespace kgserve
