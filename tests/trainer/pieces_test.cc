// Losses, sampling, epochs and the held-out slice.

#include <algorithm>
#include <cmath>
#include <set>

#include "tests/support.h"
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
  const Settings settings = {.candidates = Candidates::kSampled,
                             .sampling = Sampling::kSelfAdversarial,
                             .loss = Loss::kSelfAdversarial,
                             .margin = 5,
                             .temperature = 2};
  Floats answers = {-5};
  Floats negatives = {-5, -5 + std::log(3.0F)};
  EXPECT_NEAR(DifferentiateLoss(settings, 2, answers, negatives),
              std::log(2) + 0.1 * std::log(2) + 0.9 * std::log(4), 1e-5);
  EXPECT_TRUE(AllNear(answers, Floats{-0.5F}, 1e-6));
  EXPECT_TRUE(AllNear(negatives, Floats{0.05F, 0.675F}, 1e-6));
}

TEST(Loss, OthersWorkedOut) {
  struct Case {
    Settings settings;
    double loss;
    Floats answers;
    Floats negatives;
  };
  // Two answers score 0 and ln 3, and two negatives 0 and -ln 3. Their sigmoids are 1/2, 3/4 | 1/2,
  // 1/4, and their softmax is 3/16, 9/16 | 3/16, 1/16.
  const float l = std::log(3.0F);
  const Candidates all = Candidates::kKVsAll;
  for (const auto& [settings, loss, d_answers, d_negatives] : std::vector<Case>{
           {{.candidates = all, .loss = Loss::kBinary},
            2 * std::log(8 / 3.0),
            {-0.5F, -0.25F},
            {0.5F, 0.25F}},
           // Under 1vsAll each answer is the other's negative, so both have label 1/2.
           {{.loss = Loss::kBinary}, 2 * std::log(8 / 3.0) + l / 2, {0, 0.25F}, {0.5F, 0.25F}},
           // Smoothing by 1/2 makes the labels 3/4 and 1/4, which a softmax scales to 3/8 and 1/8.
           {{.candidates = all, .loss = Loss::kBinary, .smoothing = 0.5F},
            2 * std::log(8 / 3.0) + l / 2,
            {-0.25F, 0},
            {0.25F, 0}},
           {{.candidates = all, .smoothing = 0.5F},
            std::log(16 / 3.0) - l / 4,
            {-0.1875F, 0.1875F},
            {0.0625F, -0.0625F}},
           {{.candidates = all, .loss = Loss::kSquared},
            1 + (l - 1) * (l - 1) + l * l,
            {-2, 2 * l - 2},
            {0, -2 * l}},
           // Of the four pairs, only the two zeros are within the margin.
           {{.candidates = Candidates::kSampled, .loss = Loss::kMargin, .margin = 1},
            0.25,
            {-0.25F, 0},
            {0.25F, 0}},
       }) {
    Floats answers = {0, l};
    Floats negatives = {0, -l};
    EXPECT_NEAR(DifferentiateLoss(settings, 1, answers, negatives), loss, 1e-5);
    EXPECT_TRUE(AllNear(answers, d_answers, 1e-6));
    EXPECT_TRUE(AllNear(negatives, d_negatives, 1e-6));
  }
}

TEST(Epoch, WeightsWorkedOut) {
  // One head has three tails, so there is one tail question and there are three head questions.
  const std::vector<Triple> triples = {{0, 0, 1}, {0, 0, 2}, {0, 0, 3}};
  ThreadPool pool(1);
  const auto weights_by_side = [&](const Settings& settings) {
    Floats weights(2);
    Epoch epoch(FactIndex(4, 1, {triples}, pool), settings, 1, Rng(0));
    for (const Example& example : epoch.Batch(0))
      weights[static_cast<int>(example.question.side)] += example.weight;
    return weights;
  };
  EXPECT_EQ(weights_by_side({.group = 2}), (Floats{3, 3}));
  EXPECT_EQ(weights_by_side({.candidates = Candidates::kKVsAll}), (Floats{1, 3}));
  EXPECT_EQ(weights_by_side({.candidates = Candidates::kSampled, .sampling = Sampling::kBernoulli}),
            (Floats{1.5F, 4.5F}));
  EXPECT_TRUE(
      AllNear(weights_by_side({.subsampling = true}), Floats(2, 3 / std::sqrt(10.0F)), 1e-6));
}

TEST(Sampler, CorrectionsMakeEveryEntityCountOnce) {
  std::vector<Triple> star;
  for (int i = 1; i < 40; ++i) star.push_back({i, 0, i % 3 == 0 ? 7 : 0});
  ThreadPool pool(1);
  const Sampler sampler(
      FactIndex(40, 1, {star}, pool),
      {.candidates = Candidates::kSampled, .sampling = Sampling::kDegree, .negatives = 9});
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
    Epoch epoch(facts, {.group = 2, .batch_size = 50}, stretch, Rng(5));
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
    const auto [kept, held] = HoldOut(
        facts, 100, 4, seed % 2 == 0 ? 40 : 1000, [](const Triple&) { return true; }, rng);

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

}  // namespace
}  // namespace kgserve
