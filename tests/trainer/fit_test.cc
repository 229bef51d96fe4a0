#include <cmath>

#include "core/kernels/rows.h"
#include "core/predict/table_scorer.h"
#include "tests/trainer/fitting.h"
#include "trainer/streams.h"

namespace kgserve {
namespace {

using absl::StatusCode;
using testing::HasSubstr;

class FitModel : public EveryModel {};
RUN_ON_EVERY_MODEL(FitModel);

TEST_P(FitModel, LearnsASmallGraph) {
  const auto result = FitQuietly({LearnableGraph(), For(GetParam(), {{"dim", "32"}})});
  ASSERT_OK(result);
  EXPECT_GT(result->validation.overall.mrr, 0.4);
  EXPECT_LT(result->baseline.overall.mrr, 0.1);
}

TEST_P(FitModel, TheSeedDecidesTheWeights) {
  const auto weights = [&](const char* seed) {
    const Choices choices = {{"dim", "16"}, {"epochs", "1"}, {"batch-size", "96"}, {"seed", seed}};
    return std::move(FitQuietly({LearnableGraph(), For(GetParam(), choices)})->file.weights);
  };
  const Weights first = weights("1");
  EXPECT_TRUE(weights("1") == first);
  EXPECT_FALSE(weights("2") == first);
}

TEST_P(FitModel, AnAbsurdRateNeverGivesAModelOfNans) {
  const auto result =
      FitQuietly({RandomGraph(), For(GetParam(), {{"dim", "16"}, {"learning-rate", "1e25"}})});
  // A model whose constraints bound all its weights cannot diverge.
  ThreadPool pool(1);
  if (result.ok() && IsSound(result->file.weights, pool)) return;
  EXPECT_TRUE(FailsWith(result, StatusCode::kFailedPrecondition, "--learning-rate 1e+25"));
}

TEST(Fit, AFiniteButHopelessLossIsDivergenceToo) {
  EXPECT_TRUE(FailsWith(FitQuietly({RandomGraph(), {{"learning-rate", "1000"}}}),
                        StatusCode::kFailedPrecondition, "diverged"));
}

// One choice at a time, with everything else left to follow from it.
TEST(Fit, EveryMethodLearns) {
  for (Choices choices : std::vector<Choices>{
           {{"candidates", "kvsall"}, {"smoothing", "0.1"}},
           {{"candidates", "kvsall"}, {"loss", "binary-cross-entropy"}},
           {{"loss", "binary-cross-entropy"}},
           {{"loss", "squared-error"}},
           {{"loss", "margin"}, {"sampling", "bernoulli"}},
           {{"loss", "margin"},
            {"sampling", "self-adversarial"},
            {"share", "1"},
            {"negatives", "16"}},
           {{"loss", "self-adversarial"}, {"subsampling", "true"}},
           {{"relation-prediction", "0.5"}, {"reciprocal", "false"}},
           {{"penalty", "l1"}},
           {{"penalty", "l2"}, {"penalty-weighting", "plain"}},
           {{"penalty", "l3"}, {"entity-dropout", "0.2"}, {"relation-dropout", "0.2"}},
           {{"penalty", "dura"}},
           {{"optimizer", "sgd"}, {"init", "xavier-uniform"}},
           {{"optimizer", "adam"}, {"init", "xavier-normal"}, {"decay", "0.99"}},
           {{"init", "uniform"}, {"plateau-decay", "0.5"}, {"averaging", "0"}},
       }) {
    SCOPED_TRACE(testing::PrintToString(choices));
    choices["dim"] = "32";
    const auto result = FitQuietly({LearnableGraph(), choices});
    ASSERT_OK(result);
    EXPECT_GT(result->validation.overall.mrr, 0.4);
  }
}

TEST(Fit, ConstraintsHoldInTheSavedModel) {
  const auto entities = [](const char* constraint) {
    const Choices choices = {
        {"dim", "8"}, {"epochs", "5"}, {"constraint", constraint}, {"penalty", "none"}};
    return std::move(FitQuietly({LearnableGraph(), choices})->file.weights.entities);
  };
  const Matrix sphere = entities("unit-sphere");
  const Matrix ball = entities("unit-ball");
  for (int i = 0; i < ball.rows(); ++i) {
    EXPECT_NEAR(Dot(sphere[i], sphere[i]), 1, 1e-5);
    EXPECT_LT(Dot(ball[i], ball[i]), 1 + 1e-5);
  }
  const Matrix extended = std::move(
      FitQuietly(
          {LearnableGraph(),
           {{"model", "nam-rmnn"}, {"dim", "8"}, {"epochs", "2"}, {"constraint", "unit-sphere"}}})
          ->file.weights.entities);
  EXPECT_NEAR(Dot(extended[0], extended[0]), 2, 1e-5) << "a unit vector, and the constant 1";
  const Matrix cube = entities("non-negative");
  EXPECT_EQ(std::ranges::min(cube.values()), 0);
  EXPECT_LE(std::ranges::max(cube.values()), 1);
}

TEST(Fit, AnEntailmentCarriesFactsFromOneRelationToAnother) {
  // Relation 1 is the inverse of relation 0, but has next to no facts of its own.
  const auto mrr_with = [](std::vector<Entailment> rules) {
    Graph graph = RandomGraph();
    std::erase_if(graph.triples, [](const Triple& triple) { return triple.relation == 1; });
    std::vector<Triple> entailed;
    for (const auto [head, relation, tail] : graph.triples) entailed.push_back({tail, 1, head});
    graph.triples.push_back(entailed.back());
    entailed.pop_back();
    const Choices choices = {{"dim", "32"},
                             {"reciprocal", "false"},
                             {"constraint", "non-negative"},
                             {"entailment-weight", "0.1"},
                             {"penalty-weight", "0.005"}};
    return FitQuietly({.graph = std::move(graph),
                       .choices = choices,
                       .valid = entailed,
                       .entailments = std::move(rules)})
        ->validation.overall.mrr;
  };
  EXPECT_GT(mrr_with({{0, true, 1, 1}}), 0.8);
  EXPECT_LT(mrr_with({}), 0.5);
}

TEST(Kbgan, TheGeneratorLearnsToPickWhatFoolsTheStudent) {
  const ModelFile student = RandomModel({.name = "transh", .dim = 4}, ClubGraph(30, 1, 3));
  const ModelFile generator = RandomModel({.name = "distmult", .dim = 16}, ClubGraph(30, 1, 3));
  const Settings settings = {.spec = student.spec, .negatives = 20};
  ThreadPool pool(2);
  const FactIndex facts(30, 1, {student.train}, pool);
  const TableScorer scorer(*student.model, false, student.weights, pool);
  Adversary adversary({*student.model, settings, student.weights}, generator, student.labels, facts,
                      pool);
  Epoch epoch(facts, settings, 1, Rng(0));

  std::vector<double> mean_ranks;
  for (int step = 0; step < 2000; ++step) {
    adversary.PickNegatives({epoch.Batch(0), facts}, step);
    if (step % 1999 != 0) continue;
    double sum = 0;
    for (const Example& example : epoch.Batch(0)) {
      const std::span<const int> known = facts.Answers(example.question);
      ASSERT_EQ(std::ranges::count(known, example.negative), 0);
      sum += scorer.Rank({{{example.question, known, example.negative}}})[0].Rank();
    }
    mean_ranks.push_back(sum / static_cast<double>(epoch.Batch(0).size()));
  }
  EXPECT_LT(mean_ranks[1], mean_ranks[0] / 2);
}

TEST(Kbgan, TrainsAStudentAndValidatesOnlyOnWhatNeitherHasSeen) {
  const auto input = [](Choices choices, bool with_valid) {
    Graph graph = LearnableGraph();
    Holdout split = Split(graph, 100);
    graph.triples = split.kept;
    choices["dim"] = "16";
    return FitInput{std::move(graph), choices,
                    with_valid ? std::optional(split.held) : std::nullopt};
  };
  for (const bool with_valid : {true, false}) {
    FitInput student = input({{"model", "transe"}}, with_valid);
    student.generator = std::move(FitQuietly(input({{"model", "distmult"}}, with_valid))->file);
    const auto result = FitQuietly(std::move(student));
    ASSERT_OK(result);
    EXPECT_EQ(result->validation.triples, with_valid ? 100 : 0);
    EXPECT_GT(Mrr(result->file, *input({}, true).valid), 0.4);
  }
  EXPECT_TRUE(FailsWith(FitQuietly(input({{"sampling", "kbgan"}}, true)),
                        StatusCode::kInvalidArgument, "--generator"));
  FitInput stranger = {.graph = ClubGraph(20, 1, 1),
                       .generator = RandomModel({.name = "complex", .dim = 2}, RandomGraph())};
  EXPECT_TRUE(
      FailsWith(FitQuietly(std::move(stranger)), StatusCode::kInvalidArgument, "another graph"));
}

TEST(Trainer, KnownFactsOutsideTheBatchAreNoNegatives) {
  // Every entity is a true answer from either side, so the one fact in the batch has no negatives.
  const std::vector<Triple> all = {{0, 0, 0}, {0, 0, 1}, {1, 0, 0}, {1, 0, 1}};
  ModelFile file = RandomModel({.name = "transe", .dim = 4}, ClubGraph(2, 1, 1));
  ThreadPool pool(1);
  const FactIndex known(2, 1, {all}, pool);
  const FactIndex slice(2, 1, {std::span(all).subspan(1, 1)}, pool);
  const Settings settings = {
      .spec = file.spec, .candidates = Candidates::kSampled, .loss = Loss::kMargin, .margin = 100};
  Trainer trainer(*file.model, settings, slice, file.weights, pool);
  Epoch epoch = trainer.MakeEpoch(slice, 0);
  EXPECT_GT(trainer.Step({epoch.Batch(0), slice}, {}), 90);
  EXPECT_EQ(trainer.Step({epoch.Batch(0), slice, known}, {}), 0);
}

// Even though the rate has all but vanished by the time that training stops.
TEST(Fit, TheFinalModelHasLearnedTheHeldOutFacts) {
  const auto result = FitQuietly({RandomGraph(), {{"plateau-decay", "0.5"}}});
  ASSERT_OK(result);
  EXPECT_EQ(result->validation.triples, result->file.train.size() / 10);
  EXPECT_LT(result->validation.overall.mrr, 0.1);
  EXPECT_TRUE(result->file.train == RandomGraph().triples);

  const auto [kept, held] =
      Split(RandomGraph(), result->validation.triples, RngFor({}, Stream::kHoldout));
  EXPECT_GT(Mrr(result->file, held), 0.9);
  EXPECT_GT(Mrr(result->file, held), Mrr(result->file, kept) - 0.03);
}

TEST(Fit, AValidationFileIsKnownButNeverTrainedOn) {
  Graph graph = RandomGraph();
  const auto [kept, held] = Split(graph, 200);
  graph.triples = kept;
  std::vector<Triple> valid = held;
  valid.push_back(kept[0]);
  valid.push_back({kUnknown, 0, 0});
  const auto result = FitQuietly({.graph = std::move(graph), .valid = valid});
  ASSERT_OK(result);
  EXPECT_EQ(result->validation.triples, held.size() + 1);
  EXPECT_TRUE(result->file.valid == held);
  EXPECT_LT(Mrr(result->file, held), 0.1);
  EXPECT_NEAR(Mrr(result->file, held), result->validation.without_unknown.mrr, 1e-12);

  EXPECT_TRUE(FailsWith(FitQuietly({.graph = RandomGraph(), .valid = kept}),
                        StatusCode::kInvalidArgument, "nothing to validate on"));
}

// Runs with a validation that gives `mrrs` in turn. `seen` gets the weights that it was shown.
TrainingRun::Result RunScripted(Settings settings, const std::vector<double>& mrrs,
                                std::vector<Weights>& seen) {
  ModelFile file = RandomModel({.name = "complex", .dim = 4, .reciprocal = true}, RandomGraph());
  settings.spec = file.spec;
  settings.batch_size = 32;
  Quiet quiet;
  const FactIndex facts(300, 2, {file.train}, quiet.pool);
  Trainer trainer(*file.model, settings, facts, file.weights, quiet.pool);
  const auto validate = [&](const Weights& weights) {
    Evaluation evaluation;
    evaluation.triples = 1;
    evaluation.overall.mrr = mrrs.at(seen.size());
    seen.push_back(weights);
    return evaluation;
  };
  return *TrainingRun(settings, {facts, validate, 1}, trainer, nullptr, file.weights,
                      quiet.surroundings)
              .Run();
}

TEST(TrainingRun, KeepsTheBestWeightsAndStopsWhenPatienceRunsOut) {
  std::vector<Weights> seen;
  const TrainingRun::Result result =
      RunScripted({.patience = 2}, {0.1, 0.05, 0.3, 0.2, 0.25, 0.9}, seen);
  EXPECT_EQ(result.stop, TrainingRun::Stop::kNoGain);
  ASSERT_EQ(seen.size(), 5);
  EXPECT_TRUE(result.weights == seen[2]);
}

TEST(TrainingRun, TheRateWarmsUpAndFallsByEpochOrOnAPlateau) {
  // How far the weights moved in rounds 2 and 3. Only round 2 fails to gain.
  const auto moves = [](Settings settings) {
    settings.optimizer = Optimizer::kSgd;
    settings.learning_rate = 0.005F;
    settings.averaging = 0;
    settings.epochs = 3;
    std::vector<Weights> seen;
    RunScripted(settings, {0.2, 0.1, 0.3}, seen);
    std::array<float, 2> lengths = {};
    for (const int round : {1, 0}) {
      const Row step = seen[round + 1].entities.values();
      AddScaled(-1, seen[round].entities.values(), step);
      lengths[round] = std::sqrt(Dot(step, step));
    }
    return lengths;
  };
  const auto [second, third] = moves({});
  EXPECT_TRUE(AllNear(moves({.decay = 0.5F}), std::array{second / 2, third / 4}, second / 20));
  EXPECT_TRUE(AllNear(moves({.plateau_decay = 0.1F}), std::array{second, third / 10}, second / 20));
  EXPECT_TRUE(AllNear(moves({.warmup = 2}), std::array{second, third}, second / 20));
  // The middles of the two rounds are 1.5 and 2.5 rounds into the rise.
  const auto [warming, warmer] = moves({.warmup = 1000});
  EXPECT_NEAR((warmer / third) / (warming / second), 2.5 / 1.5, 0.1);
}

TEST(Fit, RunningOutOfTimeStillGivesAModel) {
  const auto result = FitQuietly({RandomGraph(), {{"max-time", "1e-9"}}});
  ASSERT_OK(result);
  EXPECT_EQ(result->stop, TrainingRun::Stop::kTime);
  EXPECT_EQ(result->file.weights.entities.rows(), 300);
}

TEST(Fit, AGraphWithNothingToSpareIsTrainedWholeAndNotForever) {
  Graph graph = ClubGraph(2, 1, 1);
  graph.triples = {{0, 0, 1}};
  const auto result = FitQuietly({std::move(graph)});
  ASSERT_OK(result);
  EXPECT_EQ(result->validation.triples, 0);
  EXPECT_EQ(result->stop, TrainingRun::Stop::kNoGain);
  EXPECT_EQ(Mrr(result->file, result->file.train), 1);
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

TEST(Progress, WritesALineWhole) {
  struct Writes : std::stringbuf {
    int sync() override {
      if (!str().empty()) seen.push_back(str());
      str("");
      return 0;
    }
    std::vector<std::string> seen;
  } writes;
  std::ostream out(&writes);
  out << std::unitbuf;  // As std::cerr is.
  Progress(out, false).Note("wrote m.kge");
  EXPECT_THAT(writes.seen, testing::ElementsAre("wrote m.kge\n"));
}

}  // namespace
}  // namespace kgserve
