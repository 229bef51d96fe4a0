#include "core/store/evidence_tensors.h"

#include <algorithm>
#include <cmath>

#include "core/store/model_file.h"

namespace kgserve {
namespace {

constexpr const char* kRules = "rules";

struct RankerPart {
  const char* name;
  Matrix RankerWeights::*weights;
  int rows;  // 0 for one for each way.
  int cols;
};
using W = RankerWeights;
constexpr std::array<RankerPart, 5> kParts = {{{"ranker.scaling", &W::scaling, 2, W::kFeatures},
                                               {"ranker.linear", &W::linear, 0, W::kFeatures},
                                               {"ranker.first", &W::first, W::kFirst, W::kFeatures},
                                               {"ranker.second", &W::second, W::kSecond, W::kFirst},
                                               {"ranker.last", &W::last, 1, W::kSecond}}};

bool IsSound(const PathRule& rule, int ways) {
  const auto is_way = [&](int way) { return way >= 0 && way < ways; };
  const std::span<const int> steps = rule.path.ways;
  const int length = rule.path.length();
  return is_way(rule.conclusion) && length > 0 &&
         std::ranges::all_of(steps.first(length), is_way) &&
         std::ranges::count(steps, kUnknown) == Path::kLongest - length && rule.support >= 0 &&
         rule.support <= rule.tested;
}

}  // namespace

void AddEvidence(const Evidence& evidence, std::vector<Tensor>& tensors) {
  if (!evidence.rules.empty()) tensors.push_back(TensorOf(kRules, DataType::kI32, evidence.rules));
  if (!evidence.ranker) return;
  for (const RankerPart& part : kParts)
    tensors.push_back(TensorOf(part.name, *evidence.ranker.*part.weights));
}

absl::StatusOr<Evidence> ReadEvidence(const TensorFileReader& reader, int relations) {
  Evidence evidence;
  if (reader.Has(kRules)) KG_RETURN_IF_ERROR(reader.Read(kRules, DataType::kI32, evidence.rules));
  const auto out_of_order = [](const PathRule& a, const PathRule& b) {
    return std::tie(a.conclusion, a.path) >= std::tie(b.conclusion, b.path);
  };
  if (!std::ranges::all_of(evidence.rules,
                           [&](const PathRule& rule) { return IsSound(rule, 2 * relations); }) ||
      std::ranges::adjacent_find(evidence.rules, out_of_order) != evidence.rules.end())
    return DataLoss("the tensor '{}' is out of order, or has a malformed rule", kRules);
  if (!reader.Has(kParts[0].name)) return evidence;
  for (RankerWeights& ranker = evidence.ranker.emplace();
       const auto& [name, member, rows, cols] : kParts) {
    KG_RETURN_IF_ERROR(reader.Read(name, rows > 0 ? rows : 2 * relations, cols, ranker.*member));
    if (!std::ranges::all_of((ranker.*member).values(),
                             [](float value) { return std::abs(value) <= kMaxWeight; }))
      return DataLoss("the tensor '{}' is not finite", name);
  }
  return evidence;
}

}  // namespace kgserve
