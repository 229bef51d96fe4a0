#include <algorithm>

#include "core/predict/discovery.h"
#include "core/predict/features.h"
#include "tests/trainer/fitting.h"
#include "trainer/logistic.h"
#include "trainer/reliability.h"

namespace kgserve {
namespace {

TEST(LogisticFit, RecoversEachRelationAndLendsToTheRest) {
  Rng rng(5);
  LogisticFit fit(3);
  for (int i = 0; i < 40'000; ++i) {
    const float x = 100 + rng.Symmetric(3);
    const float logit = i % 2 == 0 ? x - 100 : 2 * (x - 100) - 1;
    fit.Add(i % 2, std::array{1.0F, x, 7.0F}, rng.Uniform() < Sigmoid(logit));
  }
  const Matrix weights = fit.Solve();
  const auto at_100 = [&](int relation) {
    return weights[relation][0] + 100 * weights[relation][1];
  };
  EXPECT_TRUE(AllNear(std::array{weights[0][1], at_100(0), weights[1][1], at_100(1)},
                      std::array{1.0F, 0.0F, 2.0F, -1.0F}, 0.1));
  EXPECT_TRUE(weights[2][1] > 1 && weights[2][1] < 2);
  EXPECT_EQ(weights[0][2], 0) << "a constant feature";
}

TEST(Reliability, HasTheTextbookValues) {
  const std::vector<Forecast> forecasts = {
      {0.95, true}, {0.95, false}, {0.25, true}, {0.25, false}, {0.25, false}};
  EXPECT_NEAR(CalibrationError(forecasts), (0.9 + 0.25) / 5, 1e-12);
  EXPECT_NEAR(AreaUnderRoc(forecasts), (2.5 + 1) / 6, 1e-12);
}

TEST(Calibration, IsAbsentWithTooLittleData) {
  const FitResult result =
      *FitQuietly({.graph = ClubGraph(40, 2, 5), .choices = {{"epochs", "2"}}});
  EXPECT_TRUE(result.file.calibration == Calibration());
}

// Training takes a while, so this is one test.
TEST(Calibration, GivesChancesThatHoldUp) {
  Graph graph = ClubGraph(1200, 2, 100);
  const Holdout test = Split(graph, 400);
  Holdout valid = Split({std::move(ClubGraph(1200, 2, 100).labels), test.kept}, 400);
  graph.triples = valid.kept;
  ThreadPool pool(2);
  FitResult result = *FitQuietly({.graph = std::move(graph),
                                  .choices = {{"dim", "32"}, {"epochs", "12"}},
                                  .valid = valid.held});
  const Predictor predictor(std::move(result.file), pool);
  EXPECT_LT(CalibrationError(CheckConfidence(predictor, test.held)->top_10), 0.05);
  std::vector<Triple> strangers = test.held;
  for (Triple& triple : strangers) triple.tail = 600 + (triple.tail + 1) % 600;
  EXPECT_GT(Classify(predictor, test.held, strangers).accuracy, 0.9);

  const auto ask = [&](const Predictor::Request& request) {
    return predictor.Predict({&request, 1})[0]->best;
  };
  for (const LabelledTriple pattern : {LabelledTriple{"e3", "r1", ""}, {"", "r0", "e700"}}) {
    const std::vector<Predictor::Answer> all = ask({.pattern = pattern, .k = 200});
    EXPECT_TRUE(std::ranges::is_sorted(all, std::greater(), &Predictor::Answer::confidence));
    EXPECT_LT(*all.back().confidence, 0.01);
    EXPECT_EQ(ask({.pattern = pattern, .k = 1})[0].confidence, all[0].confidence);
    EXPECT_EQ(ask({.pattern = pattern, .candidates = {all[0].label}})[0].confidence,
              all[0].confidence);
    EXPECT_LT(*ask({.pattern = pattern, .candidates = {all.back().label}})[0].confidence, 0.01)
        << "the best of a poor lot is still poor";
    for (const Predictor::Answer& answer : ask({.pattern = pattern, .include_known = true}))
      EXPECT_NE(answer.confidence.has_value(), answer.known);
  }

  const auto discover = [&](int limit) {
    Discovery discovery(predictor, {.relations = {}, .limit = limit});
    while (!discovery.done()) discovery.Step(50);
    std::vector<Triple> triples;
    for (const Discovery::Fact& fact : discovery.facts()) triples.push_back(fact.triple);
    return triples;
  };
  const std::vector<Triple> few = discover(50);
  const std::vector<Triple> many = discover(100'000);
  EXPECT_TRUE(std::ranges::equal(few, std::span(many).first(50)));
  for (const Triple& triple : few) {
    EXPECT_FALSE(predictor.known().Contains(triple));
    EXPECT_EQ(triple.head % 100, triple.tail % 100) << "the same club";
  }
}

}  // namespace
}  // namespace kgserve
