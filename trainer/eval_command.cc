#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/triple_reader.h"
#include "core/store/model_file.h"
#include "trainer/commands.h"
#include "trainer/index_cost.h"

namespace kgserve {
namespace {

nlohmann::ordered_json ToJson(const Metrics& metrics, int64_t triples) {
  return {{"mrr", metrics.mrr},
          {"mean_rank", metrics.mean_rank},
          {"hits_at_1", metrics.hits_at_1},
          {"hits_at_3", metrics.hits_at_3},
          {"hits_at_10", metrics.hits_at_10},
          {"triples", triples}};
}

nlohmann::ordered_json ToJson(const Evaluation& evaluation) {
  nlohmann::ordered_json json = ToJson(evaluation.overall, evaluation.triples);
  json["tail"] = ToJson(evaluation.tail, evaluation.triples);
  json["head"] = ToJson(evaluation.head, evaluation.triples);
  json["unknown_triples"] = evaluation.unknown_triples;
  json["without_unknown"] =
      ToJson(evaluation.without_unknown, evaluation.triples - evaluation.unknown_triples);
  return json;
}

void PrintTable(const Evaluation& evaluation) {
  const auto print = [](std::string_view name, const Metrics& metrics, int64_t triples) {
    fmt::print("{:<15} {:>7.4f} {:>10.1f} {:>7.4f} {:>7.4f} {:>8.4f} {:>10}\n", name, metrics.mrr,
               metrics.mean_rank, metrics.hits_at_1, metrics.hits_at_3, metrics.hits_at_10,
               WithCommas(triples));
  };
  fmt::print("{:<15} {:>7} {:>10} {:>7} {:>7} {:>8} {:>10}\n", "filtered", "MRR", "mean rank",
             "Hits@1", "Hits@3", "Hits@10", "triples");
  print("both sides", evaluation.overall, evaluation.triples);
  print("tail", evaluation.tail, evaluation.triples);
  print("head", evaluation.head, evaluation.triples);
  if (evaluation.unknown_triples == 0) return;
  print("without unknown", evaluation.without_unknown,
        evaluation.triples - evaluation.unknown_triples);
  fmt::print("\nTriples with an unknown entity or relation, ranked at chance: {}\n",
             WithCommas(evaluation.unknown_triples));
}

}  // namespace

absl::Status EvalCommand::Run(ThreadPool& pool) const {
  KG_ASSIGN_OR_RETURN(const ModelFile file, LoadModel(model, pool));
  KG_ASSIGN_OR_RETURN(const std::vector<Triple> triples, ReadTriples(test, file.labels));
  if (std::ranges::all_of(triples, &Triple::HasUnknown)) {
    return InvalidArgument(
        "{}: every triple has a label that the model lacks; is it another graph, or are its "
        "columns in another order?",
        test);
  }
  std::vector<Triple> more;
  if (known) {
    KG_ASSIGN_OR_RETURN(more, ReadTriples(*known, file.labels));
  }
  const FactIndex truth(file.labels.entities.size(), file.labels.relations.size(),
                        {file.train, file.valid, triples, more}, pool);
  Scorer scorer(*file.model, file.spec.reciprocal, file.weights, pool);
  Evaluation evaluation = Evaluate(scorer, triples, truth);
  nlohmann::ordered_json extras = nlohmann::ordered_json::object();
  std::string notes;
  if (search != Search::kExact) {
    if (!file.index) return InvalidArgument("{} has no index; `kgtrain index` builds one", model);
    scorer.UseIndex(*file.index);
    const IndexCost cost = EvaluateSearch(scorer, search, k, triples, truth);
    const double exact_mrr = std::exchange(evaluation, cost.evaluation).overall.mrr;
    extras["index"] = {{"exact_mrr", exact_mrr},
                       {"k", k},
                       {"recall", cost.recall},
                       {"indexed_share", cost.indexed_share}};
    notes += fmt::format(
        "\nThe index answered {:.0f}% of the questions. Recall@{} is {:.4f}, and exact search has "
        "MRR {:.4f}.\n",
        100 * cost.indexed_share, k, cost.recall, exact_mrr);
  }
  if (json) {
    nlohmann::ordered_json report = ToJson(evaluation);
    report.update(extras);
    fmt::print("{}\n", report.dump());
  } else {
    PrintTable(evaluation);
    fmt::print("{}", notes);
  }
  return absl::OkStatus();
}

}  // namespace kgserve
