#include "trainer/fit.h"

#include <sstream>

#include "tests/support.h"
#include "trainer/holdout.h"
#include "trainer/streams.h"

namespace kgserve {
namespace {

using absl::StatusCode;
using testing::HasSubstr;

absl::StatusOr<FitResult> FitQuietly(Graph graph, const Choices& choices,
                                     std::optional<std::vector<Triple>> valid = std::nullopt) {
  ThreadPool pool(3);
  std::ostringstream log;
  Progress progress(log, false);
  return Fit(std::move(graph), std::move(valid), choices, pool, Stopwatch(), progress);
}

// Filtered by all that the model knows.
double Mrr(const ModelFile& file, std::span<const Triple> triples) {
  ThreadPool pool(1);
  const FactIndex truth(file.labels.entities.size(), file.labels.relations.size(),
                        {file.train, file.valid}, pool);
  return Evaluate(Scorer(*file.model, file.spec.reciprocal, file.weights, pool), triples, truth)
      .overall.mrr;
}

class FitModel : public EveryModel {};
RUN_ON_EVERY_MODEL(FitModel);

TEST_P(FitModel, LearnsASmallGraph) {
  const auto result = FitQuietly(ClubGraph(240, 3, 20), {{"model", GetParam()}, {"dim", "32"}});
  ASSERT_OK(result);
  // Six entities could answer, of which about three are left after filtering. So knowing the clubs,
  // which is all there is to know, gives an MRR near 0.65.
  EXPECT_GT(result->validation.overall.mrr, 0.5);
  EXPECT_LT(result->baseline.overall.mrr, 0.1);
}

TEST_P(FitModel, TheSeedDecidesTheWeights) {
  const auto weights = [&](const char* seed) {
    const Choices choices = {{"model", GetParam()},
                             {"dim", "16"},
                             {"epochs", "2"},
                             {"batch-size", "96"},
                             {"seed", seed}};
    return std::move(FitQuietly(ClubGraph(300, 3, 10), choices)->file.weights);
  };
  const Weights first = weights("1");
  EXPECT_TRUE(weights("1") == first);
  EXPECT_FALSE(weights("2") == first);
}

// With no structure to generalise from, a fact ranks well only if it was trained on.
Graph RandomGraph() { return ClubGraph(300, 2, 1); }

TEST(Fit, TheFinalModelHasLearnedTheHeldOutFacts) {
  const auto result = FitQuietly(RandomGraph(), {});
  ASSERT_OK(result);
  EXPECT_EQ(result->validation.triples, result->file.train.size() / 10);
  EXPECT_LT(result->validation.overall.mrr, 0.1);
  EXPECT_TRUE(result->file.train == RandomGraph().triples);

  const auto [kept, held] =
      HoldOut(result->file.train, 300, 2, result->validation.triples, RngFor({}, Stream::kHoldout));
  EXPECT_GT(Mrr(result->file, held), 0.9);
  EXPECT_GT(Mrr(result->file, held), Mrr(result->file, kept) - 0.03);
}

TEST(Fit, AValidationFileIsKnownButNeverTrainedOn) {
  Graph graph = RandomGraph();
  auto [kept, held] = HoldOut(graph.triples, 300, 2, 200, Rng(1));
  graph.triples = kept;
  std::vector<Triple> valid = held;
  valid.push_back(kept[0]);
  valid.push_back({kUnknown, 0, 0});
  const auto result = FitQuietly(std::move(graph), {}, valid);
  ASSERT_OK(result);
  EXPECT_EQ(result->validation.triples, held.size() + 1);
  EXPECT_TRUE(result->file.valid == held);
  EXPECT_LT(Mrr(result->file, held), 0.1);
  EXPECT_NEAR(Mrr(result->file, held), result->validation.without_unknown.mrr, 1e-12);

  EXPECT_TRUE(FailsWith(FitQuietly(RandomGraph(), {}, kept), StatusCode::kInvalidArgument,
                        "nothing to validate on"));
}

TEST(Fit, KeepsTheBestWeightsAndStopsWhenPatienceRunsOut) {
  const ModelFile file =
      RandomModel({.name = "complex", .dim = 4, .reciprocal = true}, RandomGraph());
  ThreadPool pool(1);
  const FactIndex facts(300, 2, {file.train}, pool);
  const Settings settings = {.spec = file.spec, .patience = 2};
  std::ostringstream log;
  Progress progress(log, false);
  const Stopwatch clock;
  TrainingRun run(*file.model, settings, facts, pool, clock, progress);

  std::vector<Weights> seen;
  const auto scripted = [&](const Weights& weights) {
    seen.push_back(weights);
    Evaluation evaluation;
    evaluation.overall.mrr = std::array{0.1, 0.05, 0.3, 0.2, 0.25, 0.9}[seen.size() - 1];
    return evaluation;
  };
  EXPECT_EQ(*run.Train({scripted, 1}, INFINITY), TrainingRun::Stop::kNoGain);
  ASSERT_EQ(seen.size(), 5);
  EXPECT_TRUE(run.best() == seen[2]);
}

TEST(Fit, RunningOutOfTimeStillGivesAModel) {
  const auto result = FitQuietly(RandomGraph(), {{"max-time", "1e-9"}});
  ASSERT_OK(result);
  EXPECT_EQ(result->stop, TrainingRun::Stop::kTime);
  EXPECT_EQ(result->file.weights.entities.rows(), 300);
}

TEST(Fit, AGraphWithNothingToSpareIsTrainedWhole) {
  Graph graph = ClubGraph(2, 1, 1);
  graph.triples = {{0, 0, 1}};
  const auto result = FitQuietly(std::move(graph), {});
  ASSERT_OK(result);
  EXPECT_EQ(result->validation.triples, 0);
  EXPECT_EQ(Mrr(result->file, result->file.train), 1);
}

TEST_P(FitModel, DivergenceNamesTheLearningRate) {
  for (const char* rate : {"1e4", "1e25"}) {
    EXPECT_TRUE(FailsWith(
        FitQuietly(RandomGraph(), {{"model", GetParam()}, {"dim", "8"}, {"learning-rate", rate}}),
        StatusCode::kFailedPrecondition, "--learning-rate"));
  }
}

TEST(Progress, ABarOnATerminalAndPlainLinesElsewhere) {
  const Progress::State state = {
      .epochs = 2, .loss = 1.5, .mrr = 0.25, .seconds = 30, .seconds_left = 90};
  std::ostringstream terminal;
  Progress(terminal, true).Stepped(state);
  EXPECT_THAT(
      terminal.str(),
      HasSubstr("[#####               ] epoch 2.0  loss 1.500  valid MRR 0.2500  1:30 left"));
  std::ostringstream file;
  Progress(file, false).Validated(state);
  EXPECT_EQ(file.str(), "epoch 2.0  loss 1.500  valid MRR 0.2500  at 30.0 s\n");
}

}  // namespace
}  // namespace kgserve
