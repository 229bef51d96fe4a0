#include <algorithm>
#include <cmath>

#include "core/kernels/rows.h"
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
    const Vocabulary& entities = predictor.file().labels.entities;
    const Vocabulary& relations = predictor.file().labels.relations;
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
        const auto [label, score] =
            std::pair(results[i]->best[rank].label, results[i]->best[rank].score);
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
  for (const Predictor::Answer& answer : results[0]->best) {
    const Predictor::Verdict verdict = *predictor.Score({{{"e4", "r1", answer.label}}})[0];
    EXPECT_EQ(verdict.score, answer.score);
    EXPECT_EQ(verdict.known, answer.known);
  }
}

class Filters : public testing::Test {
 protected:
  static ModelFile Model() {
    Graph graph = ClubGraph(5, 2, 1);
    graph.triples = {{0, 0, 1}, {4, 1, 4}};
    ModelFile file = RandomModel({.name = "complex", .dim = 3}, std::move(graph));
    file.valid = {{0, 0, 2}, {3, 1, 0}};
    file.labels.types.Add("odd");
    file.labels.typings = {{1, 0}, {3, 0}};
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

TEST_F(Filters, RestrictionsCombineOnBothSides) {
  EXPECT_THAT(Ask({.pattern = {"e0", "r0", ""}, .type = "odd"}), ElementsAre("e3"));
  EXPECT_THAT(Ask({.pattern = {"", "r0", "e4"}, .type = "odd"}), ElementsAre("e1", "e3"));
  EXPECT_THAT(Ask({.pattern = {"e3", "r0", ""}, .seen_only = true}), ElementsAre("e1", "e2"));
  EXPECT_THAT(Ask({.pattern = {"", "r0", "e3"}, .seen_only = true}), ElementsAre("e0"));
  EXPECT_THAT(Ask({.pattern = {"e3", "r0", ""}, .type = "odd", .seen_only = true}),
              ElementsAre("e1"));
  EXPECT_THAT(Ask({.pattern = {"e3", "r0", ""}, .candidates = {"e4"}, .type = "odd"}),
              ElementsAre());
}

TEST_F(Filters, PairsThatAreAlreadyLinkedAreMarkedOrLeftOut) {
  Predictor::Request request = {.pattern = {"e0", "r0", ""}};
  const auto results = predictor_.Predict({&request, 1});
  EXPECT_TRUE(results[0]->best[0].links == (std::vector<Link>{{1, true}}));
  EXPECT_TRUE(results[0]->best[1].links.empty());
  request.exclude_linked = true;
  EXPECT_THAT(Ask(request), ElementsAre("e4"));
}

TEST_F(Filters, TheRelationMayBeAskedFor) {
  EXPECT_THAT(Ask({.pattern = {"e0", "", "e1"}}), ElementsAre("r1"));
  EXPECT_THAT(Ask({.pattern = {"e0", "", "e1"}, .include_known = true}), ElementsAre("r0*", "r1"));
  EXPECT_THAT(Ask({.pattern = {"e1", "", "e2"}, .candidates = {"r1"}}), ElementsAre("r1"));
  EXPECT_THAT(Ask({.pattern = {"e3", "", "e4"}, .seen_only = true}), ElementsAre("r1"));
  EXPECT_THAT(Ask({.pattern = {"e1", "", "e1"}}), ElementsAre("r1")) << "only it has self-loops";
}

TEST_P(ServedModel, AnEntityIsMostLikeItsCopy) {
  ModelFile file = RandomModel(SmallSpec(GetParam(), true), ClubGraph(300, 1, 5));
  Convert(file.weights.entities[7], file.weights.entities[200]);
  const Predictor predictor(std::move(file), pool_);
  const std::vector<Match> all = *predictor.Similar("e7", 1000, "");
  ASSERT_EQ(all.size(), 299);
  EXPECT_EQ(all[0].entity, 200);
  EXPECT_TRUE(std::ranges::equal(*predictor.Similar("e7", 5, ""), std::span(all).first(5)));
  const Model& model = *predictor.file().model;
  if (model.layout().metric != Metric::kDot && model.projection() == nullptr) return;
  EXPECT_NEAR(all[0].score, 1, 1e-5);
}

TEST(Directory, FindsLabelsFromWhatPeopleType) {
  Labels labels;
  for (const auto& [label, name] : {std::pair("Q1", "Zürich"),
                                    {"Q2", "Zug"},
                                    {"zu", ""},
                                    {"Q4", "Zürich"},
                                    {"Reykjavík", ""}}) {
    labels.entities.Add(label);
    labels.entity_names.Append(name);
  }
  for (int i = 0; i < 5000; ++i) {
    labels.entities.Add(fmt::format("{:x}filler", i * 7919));
    labels.entity_names.Append("");
  }
  ThreadPool pool(1);
  const FactIndex known(labels.entities.size(), 1, {std::array{Triple{3, 0, 1}, Triple{3, 0, 4}}},
                        pool);
  const Directory directory(labels, known);
  EXPECT_THAT(directory.Lookup(Kind::kEntity, "ZU", 10), ElementsAre(2, 1));
  EXPECT_THAT(directory.Lookup(Kind::kEntity, "zÜ", 10), ElementsAre(3, 0));
  EXPECT_THAT(directory.Lookup(Kind::kEntity, "", 1), ElementsAre(3));

  Directory::Resolver resolver(directory);
  const auto message = [&](const char* label) {
    return resolver.Find(Kind::kEntity, "head", label).status().ToString();
  };
  EXPECT_THAT(message("reykjavik"), testing::EndsWith("did you mean 'Reykjavík'?"));
  EXPECT_THAT(message("0eykjavík"), testing::EndsWith("did you mean 'Reykjavík'?"));
  EXPECT_THAT(message("Zurich"), testing::EndsWith("'Q1' ('Zürich') or 'Q4' ('Zürich')?"));
  EXPECT_THAT(message("Atlantis"), testing::EndsWith("unknown head 'Atlantis'"));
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
  EXPECT_TRUE(FailsWith(results[4], StatusCode::kInvalidArgument, "ask for one of"));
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
