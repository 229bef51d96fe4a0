#include "trainer/anatomy.h"

#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>
#include <set>

#include "core/evidence/miner.h"

namespace kgserve {
namespace {

constexpr int kPhaseBins = 36;
constexpr size_t kRulesOfEachPattern = 3;
constexpr float kLeastConfidence = 0.5F;

constexpr size_t kTypesShown = 6;
constexpr size_t kEntitiesOfEachType = 20;
constexpr size_t kDimensionsShown = 200;
constexpr size_t kMostTyped = 20'000;

std::string_view NameOf(const Labels& labels, int relation) {
  const std::string_view name = labels.relation_names.OrEmpty(relation);
  return name.empty() ? labels.relations[relation] : name;
}

// Empty for a rule that is none of the three.
std::string PatternOf(const PathRule& rule) {
  const int first = rule.path.ways[0];
  if (rule.path.length() == 2) return "composition";
  if (first == Reversed(rule.conclusion)) return "symmetry";
  return first % 2 == 1 ? "inversion" : "";
}

// Along the path, and back by the conclusion.
std::vector<int> TurnsAround(const PathRule& rule, const Matrix& phases) {
  std::vector<int> bins(kPhaseBins);
  for (int i = 0; i < phases.cols(); ++i) {
    const auto phase = [&](int way) { return (way % 2 == 0 ? 1.0 : -1.0) * phases[way / 2][i]; };
    double turn = -phase(rule.conclusion);
    for (int step = 0; step < rule.path.length(); ++step) turn += phase(rule.path.ways[step]);
    const double share = std::remainder(turn / (2 * std::numbers::pi), 1) + 0.5;
    ++bins[std::min(kPhaseBins - 1, static_cast<int>(share * kPhaseBins))];
  }
  return bins;
}

// Each typed entity, with the commonest of its types.
std::vector<Typing> MainTypes(const Labels& labels) {
  std::vector<int> sizes(labels.types.size());
  for (const Typing& typing : labels.typings) ++sizes[typing.type];
  std::vector<Typing> main;
  for (const Typing& typing : labels.typings) {
    if (main.empty() || main.back().entity != typing.entity) main.push_back(typing);
    if (sizes[typing.type] > sizes[main.back().type]) main.back() = typing;
  }
  Rng(0).Shuffle(main);
  main.resize(std::min(main.size(), kMostTyped));
  return main;
}

double TypeEntropy(std::span<const Typing> typings) {
  std::map<int, double> shares;
  for (const Typing& typing : typings)
    shares[typing.type] += 1 / static_cast<double>(typings.size());
  double entropy = 0;
  for (const auto& [type, share] : shares) entropy -= share * std::log(share);
  return entropy;
}

Json Purity(const std::vector<Typing>& shuffled, const Matrix& entities) {
  constexpr std::array kPercents = {1, 2, 5, 10, 20, 50, 100};
  std::array<double, kPercents.size()> entropies = {};
  for (int dimension = 0; dimension < entities.cols(); ++dimension) {
    std::vector<Typing> typed = shuffled;  // Many are tied at zero, and must stay in no order.
    std::ranges::stable_sort(typed, std::greater(), [&](const Typing& typing) {
      return entities[typing.entity][dimension];
    });
    for (size_t i = 0; i < kPercents.size(); ++i)
      entropies[i] +=
          TypeEntropy(std::span(typed).first(DivideRoundingUp(typed.size() * kPercents[i], 100))) /
          entities.cols();
  }
  Json curve;
  for (size_t i = 0; i < kPercents.size(); ++i)
    curve.push_back({{"percent", kPercents[i]}, {"entropy", Rounded(entropies[i])}});
  return curve;
}

Json HeatMap(std::span<const Typing> typed, const ModelFile& file) {
  std::vector<std::pair<int, std::vector<int>>> groups(file.labels.types.size());
  for (const auto [entity, type] : typed) {
    groups[type].first = type;
    groups[type].second.push_back(entity);
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const auto& group) { return group.second.size(); });
  std::erase_if(groups, [](const auto& group) { return group.second.empty(); });
  groups.resize(std::min(groups.size(), kTypesShown));

  const Matrix& entities = file.weights.entities;
  Json map;
  for (const auto& [type, members] : groups) {
    Json rows;
    for (const int entity :
         std::span(members).first(std::min(members.size(), kEntitiesOfEachType))) {
      Json& row = rows.emplace_back();
      for (const float value :
           entities[entity].first(std::min<size_t>(entities.cols(), kDimensionsShown)))
        row.push_back(std::lround(100 * value));
    }
    map.push_back({{"type", file.labels.types[type]}, {"rows", std::move(rows)}});
  }
  return map;
}

}  // namespace

Json PhaseHistograms(const ModelFile& file, const FactIndex& train, ThreadPool& pool) {
  if (file.spec.name != "rotate") return nullptr;
  MiningPlan plan = MiningPlan::For(train);
  plan.longest = 2;
  std::vector<PathRule> rules = MineRules(train, plan, pool);
  std::ranges::stable_sort(rules, std::greater(), &PathRule::Confidence);

  Json histograms;
  std::set<std::multiset<int>> shown;  // A loop of relations gives a rule for each of them.
  for (const PathRule& rule : rules) {
    const std::string pattern = PatternOf(rule);
    if (rule.conclusion % 2 == 1 || pattern.empty() || rule.Confidence() < kLeastConfidence)
      continue;
    std::multiset<int> loop = {rule.conclusion / 2};
    Json path;
    for (const int way : std::span(rule.path.ways).first(rule.path.length())) {
      loop.insert(way / 2);
      path.push_back({{"relation", NameOf(file.labels, way / 2)}, {"reversed", way % 2 == 1}});
    }
    if (histograms[pattern].size() == kRulesOfEachPattern || !shown.insert(loop).second) continue;
    histograms[pattern].push_back({{"conclusion", NameOf(file.labels, rule.conclusion / 2)},
                                   {"path", std::move(path)},
                                   {"confidence", Rounded(rule.Confidence())},
                                   {"bins", TurnsAround(rule, file.weights.relations)}});
  }
  return histograms;
}

Json DimensionsByType(const ModelFile& file) {
  if (file.labels.typings.empty() || std::ranges::min(file.weights.entities.values()) < 0)
    return nullptr;
  const std::vector<Typing> typed = MainTypes(file.labels);
  return {{"heat_map", HeatMap(typed, file)}, {"purity", Purity(typed, file.weights.entities)}};
}

}  // namespace kgserve
