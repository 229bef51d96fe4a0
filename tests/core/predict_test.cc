#include <algorithm>
#include <cmath>

#include "core/predict/bias_cache.h"
#include "core/predict/predictor.h"
#include "tests/core/plain_models.h"
#include "tests/support.h"

namespace kgserve {
namespace {

using absl::StatusCode;
using testing::ElementsAre;

double Tolerance(double score) { return 1e-4 * std::max(1.0, std::abs(score)); }

class ServedModel : public EveryModel {
 protected:
  ThreadPool pool_{2};
};
RUN_ON_EVERY_MODEL(ServedModel);

TEST_P(ServedModel, AnswersBothSidesByItsFormula) {
  for (const bool reciprocal : {false, true}) {
    const Predictor predictor(RandomModel(SmallSpec(GetParam(), reciprocal), ClubGraph(90, 3, 5)),
                              pool_);
    const auto& [entities, relations] = predictor.file().labels;
    std::vector<Question> questions;
    std::vector<Predictor::Request> requests;
    for (int i = 0; i < 80; ++i) {
      questions.push_back({i, i % 3, kSides[i % 2]});
      requests.push_back({.pattern = {entities[i], relations[i % 3], ""}, .k = 12});
      if (i % 2 == 1) std::swap(requests[i].pattern.head, requests[i].pattern.tail);
    }

    const auto results = predictor.Predict(requests);
    for (int i = 0; i < 80; ++i) {
      std::vector<double> want;
      for (int entity = 0; entity < entities.size(); ++entity) {
        if (entity == i || std::ranges::count(predictor.known().Answers(questions[i]), entity) > 0)
          continue;
        want.push_back(PlainScore(predictor.file(), questions[i], entity));
      }
      std::ranges::sort(want, std::greater());
      ASSERT_EQ(results[i]->best.size(), 12);
      for (int rank = 0; rank < 12; ++rank) {
        const auto [label, score, known] = results[i]->best[rank];
        ASSERT_NEAR(score, want[rank], Tolerance(score));
        ASSERT_NEAR(score, PlainScore(predictor.file(), questions[i], entities.Find(label)),
                    Tolerance(score));
      }
    }
  }
}

TEST_P(ServedModel, ScoreIsWhatTheTailQueryGives) {
  const Predictor predictor(RandomModel(SmallSpec(GetParam(), true), ClubGraph(90, 3, 5)), pool_);
  const auto results =
      predictor.Predict({{{.pattern = {"e4", "r1", ""}, .k = 100, .include_known = true}}});
  ASSERT_EQ(results[0]->best.size(), 89);
  for (const auto [label, score, known] : results[0]->best) {
    const Predictor::Verdict verdict = *predictor.Score({{{"e4", "r1", label}}})[0];
    EXPECT_EQ(verdict.score, score);
    EXPECT_EQ(verdict.known, known);
  }
}

class Filters : public testing::Test {
 protected:
  static ModelFile Model() {
    Graph graph = ClubGraph(5, 2, 1);
    graph.triples = {{0, 0, 1}, {4, 1, 4}};
    ModelFile file = RandomModel({.name = "complex", .dim = 3}, std::move(graph));
    file.valid = {{0, 0, 2}};
    file.weights.entities.Zero();  // Every score ties.
    return file;
  }

  // Known answers get a star.
  std::vector<std::string> Ask(const Predictor::Request& request) {
    std::vector<std::string> labels;
    const auto results = predictor_.Predict({&request, 1});
    for (const Predictor::Answer& answer : results[0]->best) {
      labels.push_back(fmt::format("{}{}", answer.label, answer.known ? "*" : ""));
    }
    return labels;
  }

  ThreadPool pool_{1};
  Predictor predictor_{Model(), pool_};
};

TEST_F(Filters, KnownFactsAndTheAnchorAreLeftOutBeforeTheCut) {
  EXPECT_THAT(Ask({.pattern = {"e0", "r0", ""}, .k = 2}), ElementsAre("e3", "e4"));
  EXPECT_THAT(Ask({.pattern = {"", "r0", "e2"}}), ElementsAre("e1", "e3", "e4"));
  EXPECT_THAT(Ask({.pattern = {"e0", "r0", ""}, .include_known = true}),
              ElementsAre("e1*", "e2*", "e3", "e4"));
}

TEST_F(Filters, TheAnchorMayAnswerARelationWithSelfLoops) {
  EXPECT_THAT(Ask({.pattern = {"e0", "r1", ""}, .k = 2}), ElementsAre("e0", "e1"));
}

TEST_F(Filters, CandidatesNarrowTheAnswers) {
  EXPECT_THAT(Ask({.pattern = {"e0", "r0", ""}, .candidates = {"e4", "e1", "e0", "e4"}}),
              ElementsAre("e4"));
}

TEST_F(Filters, ABadItemFailsAlone) {
  const auto results = predictor_.Predict({{{.pattern = {"Atlantis", "r0", ""}},
                                            {.pattern = {"", "likes", "e0"}},
                                            {.pattern = {"e0", "r0", ""}},
                                            {.pattern = {"e0", "r0", ""}, .candidates = {"e9"}},
                                            {.pattern = {"e0", "r0", "e1"}},
                                            {.pattern = {"e0", "r0", ""}, .k = -1}}});
  EXPECT_TRUE(FailsWith(results[0], StatusCode::kNotFound, "unknown head 'Atlantis'"));
  EXPECT_TRUE(FailsWith(results[1], StatusCode::kNotFound, "unknown relation 'likes'"));
  EXPECT_EQ(results[2]->best.size(), 2);
  EXPECT_TRUE(FailsWith(results[3], StatusCode::kNotFound, "unknown candidate 'e9'"));
  EXPECT_TRUE(FailsWith(results[4], StatusCode::kInvalidArgument, "either the head or the tail"));
  EXPECT_TRUE(FailsWith(results[5], StatusCode::kInvalidArgument, "k must be positive"));
}

TEST(BiasCache, EvictsTheLeastRecentlyUsed) {
  BiasCache cache(2);
  std::vector<int> computed;
  std::vector<BiasCache::Bias> held;
  for (const int row : {0, 1, 0, 2, 0, 1}) {
    held.push_back(cache.Get({row, Side::kTail}, [&] {
      computed.push_back(row);
      return Buffer<float>(1, static_cast<float>(row));
    }));
  }
  EXPECT_THAT(computed, ElementsAre(0, 1, 2, 1));
  EXPECT_EQ(held[1]->front(), 1) << "an evicted bias must outlast its users";
}

}  // namespace
}  // namespace kgserve
