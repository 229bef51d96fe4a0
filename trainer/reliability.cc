#include "trainer/reliability.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace kgserve {

std::array<ChanceBin, 10> BinsOf(std::span<const Forecast> forecasts) {
  std::array<ChanceBin, 10> bins;
  double total = 0;
  for (const auto [chance, came_true, weight] : forecasts) {
    ChanceBin& bin = bins[std::min(9, static_cast<int>(10 * chance))];
    bin = {bin.share + weight, bin.chance + weight * chance,
           bin.outcome + (came_true ? weight : 0)};
    total += weight;
  }
  for (ChanceBin& bin : bins) {
    if (bin.share > 0) bin = {bin.share / total, bin.chance / bin.share, bin.outcome / bin.share};
  }
  return bins;
}

double CalibrationError(std::span<const Forecast> forecasts) {
  double error = 0;
  for (const auto [share, chance, outcome] : BinsOf(forecasts))
    error += share * std::abs(chance - outcome);
  return error;
}

double AveragePrecision(std::vector<Forecast> forecasts) {
  std::ranges::sort(forecasts, std::greater(), &Forecast::chance);
  double area = 0;
  double found = 0;
  double counted = 0;
  for (size_t i = 0; i < forecasts.size(); ++i) {
    found += forecasts[i].came_true ? 1 : 0;
    // Equal chances are one threshold.
    if (i + 1 < forecasts.size() && forecasts[i + 1].chance == forecasts[i].chance) continue;
    area += (found - std::exchange(counted, found)) * found / static_cast<double>(i + 1);
  }
  return found > 0 ? area / found : 0;
}

double AreaUnderRoc(std::span<const Forecast> forecasts) {
  std::array<std::vector<double>, 2> chances;
  for (const Forecast& forecast : forecasts)
    chances[forecast.came_true ? 1 : 0].push_back(forecast.chance);
  auto& [wrong, right] = chances;
  std::ranges::sort(wrong);
  double wins = 0;
  for (const double chance : right) {
    const auto [first, last] = std::equal_range(wrong.begin(), wrong.end(), chance);
    wins += static_cast<double>((first - wrong.begin()) + (last - wrong.begin())) / 2;
  }
  return wins / static_cast<double>(wrong.size() * right.size());
}

Classification Classify(const Predictor& predictor, std::span<const Triple> positives,
                        std::span<const Triple> negatives) {
  const Labels& labels = predictor.file().labels;
  std::vector<Forecast> forecasts;
  double right = 0;
  for (const bool positive : {true, false}) {
    const PackedLabels& entities = labels.entities.packed();
    std::vector<LabelledTriple> triples;
    for (const auto [head, relation, tail] : positive ? positives : negatives)
      triples.push_back({entities.OrEmpty(head), labels.relations.packed().OrEmpty(relation),
                         entities.OrEmpty(tail)});
    for (const absl::StatusOr<Predictor::Verdict>& verdict : predictor.Score(triples)) {
      forecasts.push_back({verdict.ok() ? *verdict->plausibility : 0.5, positive,
                           1 / static_cast<double>(triples.size())});
      right += !verdict.ok() ? 0.5 : (verdict->plausible() == positive ? 1 : 0);
    }
  }
  return {right / static_cast<double>(forecasts.size()), AreaUnderRoc(forecasts),
          CalibrationError(forecasts), std::ssize(forecasts)};
}

std::optional<ConfidenceForecasts> CheckConfidence(const Predictor& predictor,
                                                   std::span<const Triple> triples, bool rerank,
                                                   const FactIndex* all_true) {
  const Labels& labels = predictor.file().labels;
  const std::set<Triple> truth(triples.begin(), triples.end());
  std::set<Triple> patterns;
  for (const Triple& triple : triples) {
    if (triple.HasUnknown() || predictor.known().Contains(triple)) continue;
    for (const Side side : kSides) patterns.insert(Completed(QuestionOf(triple, side), kUnknown));
  }
  std::vector<Predictor::Request> requests;
  for (const auto [head, relation, tail] : patterns) {
    requests.push_back(
        {.pattern = {labels.entities.packed().OrEmpty(head), labels.relations[relation],
                     labels.entities.packed().OrEmpty(tail)},
         .search = Search::kExact,
         .rerank = rerank});
  }
  std::vector<Forecast> firsts;
  std::vector<Forecast> all;
  for (const absl::StatusOr<Predictor::Answers>& answers : predictor.Predict(requests)) {
    for (const Predictor::Answer& answer : answers->best) {
      if (!answer.confidence) continue;
      const bool came_true = truth.contains(answer.triple);
      if (!came_true && all_true != nullptr && all_true->Contains(answer.triple)) continue;
      all.push_back({*answer.confidence, came_true});
      if (&answer == answers->best.data()) firsts.push_back(all.back());
    }
  }
  if (all.empty()) return std::nullopt;
  return ConfidenceForecasts{std::move(firsts), std::move(all)};
}

}  // namespace kgserve
