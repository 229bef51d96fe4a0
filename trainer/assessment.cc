#include "trainer/assessment.h"

#include <algorithm>
#include <set>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/label_file.h"
#include "core/predict/features.h"
#include "trainer/breakdown.h"
#include "trainer/index_cost.h"
#include "trainer/job_files.h"
#include "trainer/reliability.h"
#include "trainer/reranking.h"

namespace kgserve {
namespace {

void AddRanking(const Evaluation& evaluation, Assessment& report) {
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

void AddIndexCost(const IndexCost& cost, int k, double exact_mrr, Assessment& report) {
  report.json["index"] = {{"exact_mrr", exact_mrr},
                          {"k", k},
                          {"recall", cost.recall},
                          {"indexed_share", cost.indexed_share}};
  report.text += fmt::format(
      "\nThe index answered {:.0f}% of the questions. Recall@{} is {:.4f}, and exact search has "
      "MRR {:.4f}.\n",
      100 * cost.indexed_share, k, cost.recall, exact_mrr);
}

void AddClassification(const Classification& result, Assessment& report) {
  report.json.update({{"accuracy", result.accuracy},
                      {"auc", result.auc},
                      {"calibration_error", result.calibration_error}});
  report.text += fmt::format(
      "\nTrue or false, on {} triples: accuracy {:.4f}, AUC {:.4f}, calibration error {:.4f}\n",
      WithCommas(result.triples), result.accuracy, result.auc, result.calibration_error);
}

void AddConfidence(const ConfidenceForecasts& forecasts, Assessment& report) {
  const double first = CalibrationError(forecasts.first);
  const double top_10 = CalibrationError(forecasts.top_10);
  report.json["confidence_error"] = {{"first", first}, {"top_10", top_10}};
  for (const auto [share, chance, outcome] : BinsOf(forecasts.top_10)) {
    if (share > 0)
      report.json["reliability"].push_back(
          {{"share", share}, {"confidence", chance}, {"came_true", outcome}});
  }
  report.text += fmt::format(
      "\nCalibration error of confidence: {:.4f} for the first answer, {:.4f} over the top 10\n",
      first, top_10);
}

// Each test question is scored with each candidate for its tail, and all those scores are pooled.
void AddCandidates(const Sitting& sitting, Assessment& report) {
  std::set<Triple> distinct;
  for (const Triple& triple : sitting.triples) {
    if (triple.HasUnknown()) continue;
    for (const int tail : sitting.candidates) distinct.insert({triple.head, triple.relation, tail});
  }
  const std::vector<Triple> pairs(distinct.begin(), distinct.end());
  std::vector<Forecast> forecasts;
  for (size_t i = 0; const TripleFeatures& features :
                     FeaturesOf(pairs, sitting.predictor->scorer(), sitting.train))
    forecasts.push_back({TailScore(features), sitting.truth.Contains(pairs[i++])});
  const double area = AveragePrecision(std::move(forecasts));
  report.json["auc_pr"] = area;
  report.text += fmt::format("\nAUC-PR over {} candidates: {:.4f}\n",
                             WithCommas(std::ssize(sitting.candidates)), area);
}

absl::StatusOr<std::vector<int>> ReadCandidates(const Exam& exam, const Labels& labels) {
  std::set<int> candidates;
  if (!exam.candidates) return std::vector<int>();
  KG_RETURN_IF_ERROR(
      ForEachLabelIn(*exam.candidates, exam.read.encoding, [&](const std::string& label) {
        const int entity = labels.entities.Find(label);
        if (entity == kUnknown)
          return NotFound("{}: unknown candidate {}", *exam.candidates, Quoted(label));
        candidates.insert(entity);
        return absl::OkStatus();
      }));
  if (candidates.empty())
    return InvalidArgument("{}: the file has no candidates", *exam.candidates);
  return std::vector(candidates.begin(), candidates.end());
}

}  // namespace

absl::StatusOr<Sitting> Sitting::Prepare(const Exam& exam, ModelFile file, ThreadPool& pool) {
  const Calibration& calibration = file.calibration;
  if (exam.search != Search::kExact && !file.index)
    return InvalidArgument("{} has no index; `kgtrain index` builds one", exam.model);
  if ((exam.negatives && calibration.plausibility.rows() == 0) ||
      (exam.confidence && calibration.tail.rows() + calibration.head.rows() == 0))
    return InvalidArgument("{} is not calibrated: it was made with too few validation triples",
                           exam.model);
  const Labels& labels = file.labels;
  KG_ASSIGN_OR_RETURN(std::vector<Triple> triples, ReadTriplesOf(labels, exam.test, exam.read));
  KG_ASSIGN_OR_RETURN(
      const std::vector<Triple> more,
      exam.known ? ReadTriples(*exam.known, labels, exam.read) : std::vector<Triple>());
  KG_ASSIGN_OR_RETURN(
      std::vector<Triple> negatives,
      exam.negatives ? ReadTriplesOf(labels, *exam.negatives, exam.read) : std::vector<Triple>());
  KG_ASSIGN_OR_RETURN(std::vector<int> candidates, ReadCandidates(exam, labels));
  const auto index = [&](std::initializer_list<std::span<const Triple>> parts) {
    return FactIndex(labels.entities.size(), labels.relations.size(), parts, pool);
  };
  FactIndex train = index({file.train});
  FactIndex valid = index({file.valid});
  FactIndex truth = index({file.train, file.valid, triples, more});
  // A validation fact that is being judged must be as new to the predictor as a test fact is.
  const FactIndex judged = index({triples});
  std::erase_if(file.valid, [&](const Triple& t) { return !t.HasUnknown() && judged.Contains(t); });
  return Sitting{std::move(triples),
                 std::move(negatives),
                 std::move(candidates),
                 std::move(train),
                 std::move(valid),
                 std::move(truth),
                 std::make_unique<Predictor>(std::move(file), pool)};
}

Assessment Assess(const Exam& exam, const Sitting& sitting, bool details, ThreadPool& pool) {
  const Predictor& predictor = *sitting.predictor;
  const std::vector<Triple>& triples = sitting.triples;
  Ranks ranks = RanksOf(predictor.scorer(), triples, sitting.truth);
  const Evaluation exact = Evaluate(ranks, triples);
  Assessment report;
  if (const Evidence& evidence = predictor.file().evidence; exam.rerank) {
    const RuleBook book(evidence.rules, sitting.train);
    ranks = ServedRanks(predictor.scorer(), book, nullptr, triples, sitting.truth, pool);
    const double plain = Evaluate(ranks, triples).overall.mrr;
    if (evidence.ranker)
      ranks =
          ServedRanks(predictor.scorer(), book, &*evidence.ranker, triples, sitting.truth, pool);
    AddRanking(Evaluate(ranks, triples), report);
    report.json.update({{"reranked", evidence.ranker.has_value()},
                        {"plain_mrr", plain},
                        {"plain_mrr_with_anchor", exact.overall.mrr}});
    report.text += fmt::format(
        "\n{}, MRR is {:.4f}; or {:.4f} with the entity asked about as a rival, as plain eval has "
        "it.\n",
        evidence.ranker ? "Without re-ranking" : "The model has no ranker. Without one", plain,
        exact.overall.mrr);
  } else if (exam.search == Search::kExact) {
    AddRanking(exact, report);
  } else {
    const IndexCost cost =
        EvaluateSearch(predictor.scorer(), exam.search, exam.k, triples, sitting.truth);
    AddRanking(Evaluate(ranks = cost.ranks, triples), report);
    AddIndexCost(cost, exam.k, exact.overall.mrr, report);
  }
  if (const int64_t seen = std::ranges::count_if(triples,
                                                 [&](const Triple& triple) {
                                                   return !triple.HasUnknown() &&
                                                          sitting.train.Contains(triple);
                                                 });
      seen > 0)
    report.text += fmt::format("\nTriples that the model was trained on, which flatter it: {}\n",
                               WithCommas(seen));
  if (exam.negatives) AddClassification(Classify(predictor, triples, sitting.negatives), report);
  if (exam.candidates) AddCandidates(sitting, report);
  if (const auto forecasts = exam.confidence
                                 ? CheckConfidence(predictor, triples, exam.rerank, &sitting.truth)
                                 : std::nullopt)
    AddConfidence(*forecasts, report);
  if (details && sitting.train.size() > 0)
    report.json.update(BreakDown(triples, ranks,
                                 BaselineRanks(sitting.train, triples, sitting.truth),
                                 sitting.train, sitting.valid, predictor.file().labels));
  return report;
}

}  // namespace kgserve
