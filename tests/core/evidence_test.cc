#include <set>

#include "core/evidence/clues.h"
#include "core/evidence/features.h"
#include "core/evidence/miner.h"
#include "core/evidence/path_finder.h"
#include "core/evidence/ranker.h"
#include "core/kernels/rows.h"
#include "tests/support.h"

namespace kgserve {
namespace {

Path PathOf(std::initializer_list<int> ways) {
  Path path;
  std::ranges::copy(ways, path.ways.begin());
  return path;
}

// Every path from the last of `entities` that meets no entity twice, with where it ends.
void ListPaths(const FactIndex& facts, std::vector<int>& entities, Path path,
               std::multiset<std::pair<Path, int>>& found) {
  const size_t length = entities.size() - 1;
  for (int way = 0; way < 2 * facts.relations() && length < Path::kLongest; ++way) {
    path.ways[length] = way;
    for (const int next : facts.Answers(Along(way, entities.back()))) {
      if (std::ranges::count(entities, next) > 0) continue;
      found.emplace(path, next);
      entities.push_back(next);
      ListPaths(facts, entities, path, found);
      entities.pop_back();
    }
  }
}

class SmallGraph : public testing::Test {
 protected:
  static std::vector<Triple> RandomFacts() {
    Rng rng(3);
    std::vector<Triple> facts;
    while (facts.size() < 45) {
      const Triple fact = {static_cast<int>(rng.Below(30)), static_cast<int>(rng.Below(2)),
                           static_cast<int>(rng.Below(30))};
      if (fact.head != fact.tail) facts.push_back(fact);
    }
    return facts;
  }
  std::multiset<std::pair<Path, int>> PathsFrom(int entity) const {
    std::multiset<std::pair<Path, int>> found;
    std::vector<int> entities = {entity};
    ListPaths(facts_, entities, {}, found);
    return found;
  }

  ThreadPool pool_{2};
  const FactIndex facts_{30, 2, {RandomFacts()}, pool_};
};

TEST_F(SmallGraph, TheFinderAndTheWalkerAgreeWithAPlainSearch) {
  PathFinder finder(facts_, Path::kLongest);
  for (int from = 0; from < 30; from += 3) {
    const auto want = PathsFrom(from);
    std::set<PathRule> distinct;
    for (int to = 0; to < 30; ++to) {
      std::set<Path> paths;
      for (const auto& [path, end] : want) {
        if (end == to) paths.insert(path);
        distinct.insert({0, path});
      }
      int64_t work = 0;
      EXPECT_TRUE(std::ranges::equal(finder.Between(from, to, work), paths)) << from << " " << to;
    }
    const std::vector<PathRule> rules(distinct.begin(), distinct.end());
    std::multiset<std::pair<Path, int>> walked;
    Walker(facts_, MiningPlan::Exhaustive().limits)
        .Walk(Origin::Of(from, facts_), RuleTrie(rules),
              [&](int rule, std::span<const Walker::Step> ends) {
                for (const Walker::Step& end : ends) walked.emplace(rules[rule].path, end.entity);
              });
    EXPECT_TRUE(walked == want) << from;
  }
}

TEST_F(SmallGraph, EveryReasonIsAChainOfKnownFactsFromHeadToTail) {
  const std::vector<PathRule> rules = MineRules(facts_, MiningPlan::For(facts_), pool_);
  ThreadPool alone(1);
  EXPECT_TRUE(rules == MineRules(facts_, MiningPlan::For(facts_), alone));
  const RuleBook book(rules, facts_);
  int shown = 0;
  for (int pair = 0; pair < 900; ++pair) {
    const Triple triple = {pair / 30, pair % 2, pair % 30};
    const Question question = QuestionOf(triple, kSides[pair / 2 % 2]);
    for (const Reason& reason : book.Explain(Origin::Of(question.anchor, facts_), WayOf(question),
                                             AnswerOf(triple, question.side), 3)) {
      int at = triple.head;
      for (size_t i = 0; i < reason.facts.size(); ++i, ++shown) {
        const Question step = Along(reason.path.ways[i], at);
        at = AnswerOf(reason.facts[i], step.side);
        ASSERT_TRUE(reason.facts[i] == Completed(step, at) && facts_.Contains(reason.facts[i]) &&
                    reason.facts[i] != triple);
      }
      ASSERT_EQ(at, triple.tail);
    }
  }
  EXPECT_GT(shown, 20);
}

TEST(Miner, CountsAComposition) {
  // Each of 20 people lives in a city of a country. The last five are citizens of another.
  std::vector<Triple> facts;
  for (int person = 0; person < 20; ++person)
    facts.insert(facts.end(), {{person, 0, 20 + person},
                               {20 + person, 1, 40 + person},
                               {person, 2, (person < 15 ? 40 : 60) + person}});
  ThreadPool pool(1);
  const FactIndex index(80, 3, {facts}, pool);
  const std::vector<PathRule> rules = MineRules(index, MiningPlan::For(index), pool);
  EXPECT_EQ(std::ranges::count(rules, PathRule{4, PathOf({0, 2}), 20, 15}), 1);
  EXPECT_EQ(std::ranges::count(rules, PathRule{5, PathOf({3, 1}), 15, 15}), 1);

  const RuleBook book(rules, index);
  const Origin origin = Origin::Of(19, index);
  const Clues clues(book, origin, 4);
  EXPECT_THAT(clues.Suggest(1, [](int) { return true; }), testing::ElementsAre(59));
  std::array<float, feature::kCount> features = {};
  clues.Describe(59, features);
  EXPECT_EQ(std::tuple(features[feature::kBestRulePlain], features[feature::kShortness],
                       features[feature::kLinked]),
            std::tuple(0.6F, 0.5F, 0));
}

TEST(Walker, AHubCostsNoMoreThanItsLimits) {
  std::vector<Triple> facts;
  for (int spoke = 1; spoke < 100'000; ++spoke) facts.push_back({spoke, 0, 0});
  ThreadPool pool(1);
  const FactIndex index(100'000, 1, {facts}, pool);
  const std::vector<PathRule> rules = {
      {0, PathOf({0, 1})}, {0, PathOf({0, 1, 0})}, {0, PathOf({1, 0})}};
  for (const int origin : {0, 1}) {
    const int64_t work = Walker(index, {}).Walk(Origin::Of(origin, index), RuleTrie(rules),
                                                [](int, std::span<const Walker::Step> ends) {
                                                  EXPECT_LE(ends.size(), Walker::Limits().ends);
                                                });
    EXPECT_LT(work, 1500);
  }
}

TEST(Ranker, BackwardIsTheGradientOfForward) {
  using W = RankerWeights;
  Rng rng(5);
  W weights = {{},
               RandomMatrix(2, W::kFeatures, rng),
               RandomMatrix(W::kFirst, W::kFeatures, rng),
               RandomMatrix(W::kSecond, W::kFirst, rng),
               RandomMatrix(1, W::kSecond, rng)};
  const Matrix features = RandomMatrix(4, W::kFeatures, rng);
  const Matrix pull = RandomMatrix(1, 4, rng);
  constexpr std::array kParts = {&W::linear, &W::first, &W::second, &W::last};
  W gradient = weights;
  for (const auto part : kParts) (gradient.*part).Zero();
  RankerPass pass;
  Convert(pull[0], pass.Forward(weights, 1, features.view()));
  pass.Backward(weights, gradient);
  for (const auto part : kParts) {
    const Matrix direction = RandomMatrix((weights.*part).rows(), (weights.*part).cols(), rng);
    const auto moved = [&](float step) {
      W other = weights;
      AddScaled(step, direction.values(), (other.*part).values());
      return Dot(pull[0], pass.Forward(other, 1, features.view()));
    };
    const float slope = Dot(direction.values(), (gradient.*part).values());
    EXPECT_NEAR((moved(1e-4F) - moved(-1e-4F)) / 2e-4F, slope, 0.03 * std::abs(slope) + 0.05);
  }
}

}  // namespace
}  // namespace kgserve
