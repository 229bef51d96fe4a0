#include "core/evidence/rule_book.h"

#include <algorithm>
#include <cmath>

namespace kgserve {
namespace {

// A short path is the easier to check, so a longer one must be stronger to come before it.
constexpr double kStepDiscount = 0.85;

std::pair<int, int> EndsOf(const Triple& fact) { return std::minmax(fact.head, fact.tail); }

}  // namespace

RuleBook::RuleBook(std::span<const PathRule> rules, const FactIndex& facts) : facts_(facts) {
  for (int way = 0; way < 2 * facts.relations(); ++way) {
    const size_t count =
        std::ranges::upper_bound(rules, way, {}, &PathRule::conclusion) - rules.begin();
    tries_.emplace_back(rules.first(count));
    rules = rules.subspan(count);
  }
}

std::vector<Reason> RuleBook::Explain(const Origin& origin, int way, int answer,
                                      size_t most) const {
  // From both ends, since a walk from one may lose a path among those of a hub.
  std::vector<Reason> reasons;
  AddReasons(origin, way, answer, reasons);
  if (origin.entity != kUnknown)
    AddReasons(Origin::Of(answer, facts_), Reversed(way), origin.entity, reasons);
  std::ranges::sort(reasons, {}, [](const Reason& reason) {
    return std::tuple(-reason.rule.Confidence() * std::pow(kStepDiscount, reason.facts.size()),
                      reason.rule);
  });
  std::vector<Reason> best;
  for (Reason& reason : reasons) {
    // The same entities by other relations, such as a symmetric one's two ways, tell little more.
    const auto repeats = [&](const Reason& other) {
      return other.path == reason.path ||
             (reason.facts.size() > 1 &&
              std::ranges::equal(other.facts, reason.facts, {}, EndsOf, EndsOf));
    };
    if (best.size() < most && std::ranges::none_of(best, repeats))
      best.push_back(std::move(reason));
  }
  return best;
}

void RuleBook::AddReasons(const Origin& origin, int way, int answer,
                          std::vector<Reason>& reasons) const {
  Walker walker(facts_, {.continued = 128});  // A last step is cheap when its end is given.
  const auto visit = [&](int number, std::span<const Walker::Step> ends) {
    // A path through a hub tells the least.
    const auto crowding = [&](const Walker::Step& end) {
      int64_t facts = 0;
      for (const int entity : walker.Trace(end))
        facts += entity == kUnknown ? 0 : facts_.Degree(entity);
      return facts;
    };
    const std::vector<int> entities = walker.Trace(*std::ranges::min_element(ends, {}, crowding));
    const PathRule& rule = For(way).rules()[number];
    Reason& reason = reasons.emplace_back(Reason{{}, rule.path, rule});
    for (int i = 0; i < rule.path.length(); ++i)
      reason.facts.push_back(Completed(Along(rule.path.ways[i], entities[i]), entities[i + 1]));
    if (Along(way, kUnknown).side == Side::kTail) return;
    std::ranges::reverse(reason.facts);
    reason.path = reason.path.Backwards();
  };
  walker.Walk(origin, For(way), visit, answer);
}

}  // namespace kgserve
