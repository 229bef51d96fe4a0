#include "core/predict/predictor.h"
#include "tests/trainer/fitting.h"
#include "trainer/reranking.h"

namespace kgserve {
namespace {

using Request = Predictor::Request;

// r2 is r0 and then r1, which are random. Paths see that, and a tiny embedding cannot.
class Reranking : public testing::Test {
 protected:
  static constexpr int kEntities = 600;

  Reranking() {
    Graph graph = ClubGraph(kEntities, 3, 1);
    graph.triples.clear();
    Rng rng(1);
    for (int i = 0; i < kEntities / 3; ++i) {
      const int middle = 200 + i;
      const int tail = 400 + static_cast<int>(rng.Below(200));
      graph.triples.insert(graph.triples.end(), {{i, 0, middle}, {middle, 1, tail}});
      (i < 80 ? graph.triples : (i < 170 ? valid_ : test_)).push_back({i, 2, tail});
    }
    std::ranges::sort(graph.triples);
    file_ = FitQuietly(
                {std::move(graph), {{"dim", "2"}, {"epochs", "1"}, {"evidence", "true"}}, valid_})
                .value()
                .file;
  }

  ThreadPool pool_{2};
  std::vector<Triple> valid_;
  std::vector<Triple> test_;
  ModelFile file_;
};

std::vector<std::string_view> LabelsOf(const absl::StatusOr<Predictor::Answers>& answers) {
  std::vector<std::string_view> labels;
  for (const Predictor::Answer& answer : answers->best) labels.push_back(answer.label);
  return labels;
}

TEST_F(Reranking, FindsWhatTheEmbeddingCannotAndEvalCountsWhatIsServed) {
  const Scratch scratch;
  ASSERT_OK(SaveModel(file_, scratch.Path("m.kge")));
  ModelFile loaded = *LoadModel(scratch.Path("m.kge"), pool_);
  ASSERT_TRUE(loaded.evidence.ranker && loaded.evidence.ranker == file_.evidence.ranker &&
              loaded.evidence.rules == file_.evidence.rules);
  loaded.valid.clear();
  const Predictor predictor(std::move(loaded), pool_);
  test_.insert(test_.end(), {{171, 2, 7}, {172, 2, 300}});  // These are beyond the pool.
  const FactIndex truth(kEntities, 3, {file_.train, test_}, pool_);
  const Ranks ranks = ServedRanks(predictor.scorer(), predictor.rules(), &*file_.evidence.ranker,
                                  test_, truth, pool_);
  EXPECT_GT(Summarize(ranks[0]).mrr, 0.9);
  EXPECT_LT(Evaluate(predictor.scorer(), test_, truth).tail.mrr, 0.2);

  const auto of_known = [&](const RankerWeights* ranker) {
    return ServedRanks(predictor.scorer(), predictor.rules(), ranker,
                       std::span(file_.train).first(9), truth, pool_);
  };
  EXPECT_EQ(of_known(&*file_.evidence.ranker), of_known(nullptr));

  for (size_t i = 0; i < test_.size(); ++i) {
    const Request request = {.pattern = {file_.labels.entities[test_[i].head], "r2", ""},
                             .k = kEntities,
                             .rerank = true};
    int rank = 1;
    for (const auto answers = predictor.Predict({{request}});
         const Predictor::Answer& answer : answers[0]->best) {
      if (answer.triple == test_[i]) break;
      rank += truth.Contains(answer.triple) ? 0 : 1;
    }
    EXPECT_EQ(rank, ranks[0][i]);
  }
}

TEST_F(Reranking, KeepsScoresAndFiltersAndDoesNotDependOnK) {
  const Predictor predictor(std::move(file_), pool_);
  const auto ask = [&](Request request) { return predictor.Predict({{request}})[0]; };
  const Request plain = {.pattern = {"e180", "r2", ""}, .k = kEntities};
  Request request = plain;
  request.rerank = true;
  const auto whole = ask(request);
  EXPECT_THAT(LabelsOf(whole), testing::UnorderedElementsAreArray(LabelsOf(ask(plain))));
  const std::vector<Predictor::Answer>& best = whole->best;
  const auto beyond =
      std::ranges::find(best, std::optional<float>(), &Predictor::Answer::confidence);
  EXPECT_TRUE(whole->reranked && best[0].confidence > 0.8F && beyond - best.begin() >= Pool::kTop);
  EXPECT_TRUE(std::ranges::is_sorted(best, std::greater(), &Predictor::Answer::confidence));
  EXPECT_TRUE(
      std::ranges::is_sorted(beyond, best.end(), std::greater(), &Predictor::Answer::score));
  EXPECT_EQ(best[0].score, predictor.Score({{{"e180", "r2", best[0].label}}})[0]->score);

  request.k = 2;
  EXPECT_THAT(LabelsOf(ask(request)), testing::ElementsAre(best[0].label, best[1].label));
  request.candidates = {best[300].label, best[3].label};
  const auto restricted = ask(request);
  EXPECT_THAT(LabelsOf(restricted), testing::UnorderedElementsAreArray(request.candidates));
  EXPECT_NEAR(*restricted->best[0].confidence, *best[3].confidence, 1e-3);

  const auto with_known =
      ask({.pattern = {"e1", "r2", ""}, .k = kEntities, .include_known = true, .rerank = true});
  EXPECT_EQ(with_known->best.size(), kEntities - 1);
  EXPECT_EQ(std::ranges::count(with_known->best, true, &Predictor::Answer::known), 1);
}

TEST_F(Reranking, ANewcomersFactsServeAsPaths) {
  const Predictor predictor(std::move(file_), pool_);
  const int tail = predictor.known().Answers({205, 1, Side::kTail})[0];
  Request request = {
      .pattern = {"new", "r2", ""}, .rerank = true, .explain = 1, .facts = {{"new", "r0", "e205"}}};
  const Predictor::Answer best = predictor.Predict({{request}})[0]->best[0];
  EXPECT_TRUE(best.triple.tail == tail && !best.confidence);
  EXPECT_TRUE(best.reasons.at(0).facts ==
              (std::vector<Triple>{{kUnknown, 0, 205}, {205, 1, tail}}));

  for (const auto& [fact, cause] :
       {std::pair<LabelledTriple, const char*>({"e1", "r0", "e2"}, "at one end"),
        {{"new", "r0", "new"}, "at one end"}}) {
    request.facts = {fact};
    EXPECT_TRUE(
        FailsWith(predictor.Predict({{request}})[0], absl::StatusCode::kInvalidArgument, cause));
  }
  request.facts = {{"new", "r0", "Atlantis"}};
  EXPECT_TRUE(
      FailsWith(predictor.Predict({{request}})[0], absl::StatusCode::kNotFound, "Atlantis"));
  request.pattern.head = "e1";
  EXPECT_TRUE(FailsWith(predictor.Predict({{request}})[0], absl::StatusCode::kInvalidArgument,
                        "has 'e1' already"));
}

TEST(Ranker, IsLeftOutWhereThereIsNothingToLearn) {
  Graph graph = LearnableGraph();
  const FitResult fitted = *FitQuietly({std::move(graph), {{"dim", "32"}, {"evidence", "true"}}});
  const Json rerank = Json::parse(fitted.file.metrics).at("rerank");
  EXPECT_FALSE(fitted.file.evidence.ranker.has_value()) << rerank;
  EXPECT_FALSE(fitted.file.evidence.rules.empty() || rerank.at("kept").get<bool>());
}

using Newcomers = EveryModel;
RUN_ON_EVERY_MODEL(Newcomers);

TEST_P(Newcomers, GetTheAnswersOfTheirClubAndChangeNothing) {
  ThreadPool pool(1);
  const Predictor predictor(
      FitQuietly({ClubGraph(120, 2, 10), For(GetParam(), {{"dim", "16"}, {"epochs", "40"}})})
          .value()
          .file,
      pool);
  const Weights before = predictor.file().weights;
  const Request twin = {.pattern = {"e3", "r1", ""}, .k = 6, .include_known = true};
  Request request = {.pattern = {"new", "r1", ""}, .k = 6};
  for (const int tail : predictor.known().Answers({3, 0, Side::kTail}))
    request.facts.push_back({"new", "r0", predictor.file().labels.entities[tail]});
  const auto in_club = [&](const Request& asked) {
    return std::ranges::count_if(
        predictor.Predict({{asked}})[0]->best,
        [](const Predictor::Answer& answer) { return answer.triple.tail % 10 == 3; });
  };
  EXPECT_GE(in_club(request), in_club(twin) - 2);
  request.pattern.relation = "r0";
  request.k = 1000;
  EXPECT_EQ(predictor.Predict({{request}})[0]->best.size(), 120 - request.facts.size());
  EXPECT_TRUE(predictor.file().weights == before);
}

}  // namespace
}  // namespace kgserve
