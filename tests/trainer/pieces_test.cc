// Losses, sampling, epochs, the held-out slice and settings.

#include <algorithm>
#include <cmath>
#include <set>

#include "tests/support.h"
#include "trainer/defaults.h"
#include "trainer/epoch.h"
#include "trainer/holdout.h"
#include "trainer/loss.h"
#include "trainer/sampler.h"

namespace kgserve {
namespace {

using Floats = std::vector<float>;

TEST(Loss, CrossEntropyWorkedOut) {
  // The softmax is (0.1, 0.2 | 0.3, 0.4), and the two answers each have label 1/2.
  Floats answers = {std::log(1.0F), std::log(2.0F)};
  Floats negatives = {std::log(3.0F), std::log(4.0F)};
  EXPECT_NEAR(DifferentiateLoss({}, 2, answers, negatives), -std::log(0.1) - std::log(0.2), 1e-5);
  EXPECT_TRUE(AllNear(answers, Floats{-0.8F, -0.6F}, 1e-6));
  EXPECT_TRUE(AllNear(negatives, Floats{0.6F, 0.8F}, 1e-6));
}

TEST(Loss, SelfAdversarialWorkedOut) {
  // With the margin, the sigmoids are 1/2 | 1/2, 3/4. At temperature 2 the weights are 0.1 and 0.9.
  const Settings settings = {.loss = Loss::kSelfAdversarial, .margin = 5, .temperature = 2};
  Floats answers = {-5};
  Floats negatives = {-5, -5 + std::log(3.0F)};
  EXPECT_NEAR(DifferentiateLoss(settings, 2, answers, negatives),
              std::log(2) + 0.1 * std::log(2) + 0.9 * std::log(4), 1e-5);
  EXPECT_TRUE(AllNear(answers, Floats{-0.5F}, 1e-6));
  EXPECT_TRUE(AllNear(negatives, Floats{0.05F, 0.675F}, 1e-6));
}

TEST(Sampler, CorrectionsMakeEveryEntityCountOnce) {
  std::vector<Triple> star;
  for (int i = 1; i < 40; ++i) star.push_back({i, 0, i % 3 == 0 ? 7 : 0});
  ThreadPool pool(1);
  const Sampler sampler(FactIndex(40, 1, {star}, pool),
                        {.candidates = Candidates::kSampled, .negatives = 9});
  Rng rng(4);
  Sample sample;
  Floats counts(40);
  for (int draw = 0; draw < 20'000; ++draw) {
    sampler.Draw(rng, sample);
    ASSERT_EQ(std::ranges::adjacent_find(sample.entities, std::greater_equal()),
              sample.entities.end());
    ASSERT_EQ(sample.entities[0], 0) << "the hub is certain";
    for (int i = 0; i < 9; ++i)
      counts[sample.entities[i]] += std::exp(sample.corrections[i]) / 20'000;
  }
  EXPECT_TRUE(AllNear(counts, Floats(40, 1), 0.06));
}

TEST(Epoch, HasEachFactOnceFromEachSide) {
  const Graph graph = ClubGraph(60, 3, 4);
  ThreadPool pool(1);
  const FactIndex facts(60, 3, {graph.triples}, pool);
  for (const int stretch : {1, 8}) {
    const Epoch epoch(facts, {.group = 2, .batch_size = 50}, stretch, Rng(5));
    std::array<std::vector<Triple>, 2> seen;
    for (int step = 0; step < epoch.steps(); ++step) {
      EXPECT_THAT(epoch.Batch(step).size(), testing::AllOf(testing::Ge(45), testing::Le(50)));
      for (const Example& example : epoch.Batch(step)) {
        const auto [anchor, relation, side] = example.question;
        for (const int answer :
             facts.Answers(example.question).subspan(example.first_answer, example.answers)) {
          seen[static_cast<int>(side)].push_back(side == Side::kTail
                                                     ? Triple{anchor, relation, answer}
                                                     : Triple{answer, relation, anchor});
        }
      }
    }
    for (std::vector<Triple>& triples : seen) {
      std::sort(triples.begin(), triples.end());
      EXPECT_TRUE(triples == graph.triples);
    }
  }
}

TEST(Holdout, KeepsLastFactsAndTakesMirrorImagesTogether) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    // Relation 0 is often symmetric, 1 and 2 are inverses, and 3 has one fact.
    Rng rng(seed);
    std::set<Triple> all = {{0, 3, 1}};
    for (int i = 0; i < 150; ++i) {
      const int a = static_cast<int>(rng.Below(100));
      const int b = static_cast<int>(rng.Below(100));
      all.insert({a, i % 2, b});
      if (i % 4 != 0) all.insert({b, 2 * (i % 2), a});
    }
    const std::vector<Triple> facts(all.begin(), all.end());
    const auto [kept, held] = HoldOut(facts, 100, 4, seed % 2 == 0 ? 40 : 1000, rng);

    EXPECT_EQ(kept.size() + held.size(), facts.size());
    EXPECT_GE(held.size(), 40);
    std::set<int> entities;
    std::set<int> relations;
    for (const auto [head, relation, tail] : kept) {
      entities.insert({head, tail});
      relations.insert(relation);
    }
    for (const auto [head, relation, tail] : held) {
      EXPECT_TRUE(entities.contains(head) && entities.contains(tail) &&
                  relations.contains(relation));
      EXPECT_EQ(std::ranges::count(kept, Triple{tail, (3 - relation) % 3, head}), 0);
    }
  }
}

constexpr GraphSize kSmall = {100, 5, 1000};

TEST(Settings, ChoicesOverrideTheRecipeAndTheGraph) {
  EXPECT_EQ(ResolveSettings({}, kSmall)->candidates, Candidates::kOneVsAll);
  constexpr GraphSize kLarge = {1'000'000, 5, 5'000'000};
  EXPECT_EQ(ResolveSettings({}, kLarge)->candidates, Candidates::kSampled);
  EXPECT_EQ(ResolveSettings({{"candidates", "1vsall"}}, kLarge)->candidates, Candidates::kOneVsAll);

  const Settings rotate = *ResolveSettings({{"model", "rotate"}, {"learning-rate", "0.1"}}, kSmall);
  EXPECT_EQ(rotate.optimizer, Optimizer::kAdam);
  EXPECT_THAT(ToJson(rotate), testing::HasSubstr(R"("learning-rate":0.1,)"));
}

TEST(Settings, NonsenseIsRefusedWithTheReason) {
  for (const auto& [choices, reason] : std::vector<std::pair<Choices, std::string>>{
           {{{"dimm", "3"}}, "no setting 'dimm'"},
           {{{"dim", "0"}}, "--dim '0': want a whole number from 1"},
           {{{"dim", "1.5"}}, "whole number"},
           {{{"learning-rate", "nan"}}, "want a number"},
           {{{"model", "gpt"}}, "want one of"},
           {{{"relation-dim", "4"}}, "complex has no relation-dim"},
           {{{"model", "tucker"}, {"reciprocal", "false"}}, "needs reciprocal"},
           {{{"model", "tucker"}, {"dim", "5000"}}, "dim from 1 to 1024"},
       }) {
    EXPECT_TRUE(
        FailsWith(ResolveSettings(choices, kSmall), absl::StatusCode::kInvalidArgument, reason));
  }
}

}  // namespace
}  // namespace kgserve
