// Runs that build on earlier ones: from a checkpoint, and from a model.

#include <filesystem>
#include <functional>
#include <thread>

#include "core/kernels/rows.h"
#include "tests/trainer/fitting.h"

namespace kgserve {
namespace {

using absl::StatusCode;

// The learnable graph before the entities from e230 on and the relation r2 arrived, with its labels
// in another order, and with one entity that has since gone.
Graph EarlierGraph() {
  const Graph now = LearnableGraph();
  Graph graph;
  Vocabulary& entities = graph.labels.entities;
  Vocabulary& relations = graph.labels.relations;
  graph.triples.push_back({entities.Add("gone"), relations.Add("r1"), entities.Add("e120")});
  for (const auto [head, relation, tail] : now.triples) {
    if (tail >= 230 || relation == 2) continue;
    graph.triples.push_back({entities.Add(now.labels.entities[head]),
                             relations.Add(now.labels.relations[relation]),
                             entities.Add(now.labels.entities[tail])});
  }
  std::sort(graph.triples.begin(), graph.triples.end());
  return graph;
}

ModelFile EarlierModel(Choices choices) {
  choices["dim"] = "32";
  return std::move(FitQuietly({EarlierGraph(), choices})->file);
}

ConstRow RowOf(const ModelFile& file, std::string_view label) {
  return file.weights.entities[file.labels.entities.Find(label)];
}

float Cosine(ConstRow a, ConstRow b) { return Dot(a, b) / std::sqrt(Dot(a, a) * Dot(b, b)); }

TEST(From, LearnsWhatIsNewAndKeepsOldVectorsClose) {
  const Choices choices = {{"model", "simple"}, {"penalty-weight", "0.02"}};
  const auto result = FitQuietly({.graph = LearnableGraph(), .from = EarlierModel(choices)});
  ASSERT_OK(result);
  const ModelFile& file = result->file;
  EXPECT_THAT(file.settings, testing::AllOf(testing::HasSubstr(R"("simple","dim":32)"),
                                            testing::HasSubstr(R"("penalty-weight":0.02,)")));
  EXPECT_EQ(file.labels.entities.Find("gone"), kUnknown);
  EXPECT_TRUE(file.train == LearnableGraph().triples);
  EXPECT_GT(result->validation.overall.mrr, 0.4);
  // Validation has only facts that are new, which are about two fifths of them.
  EXPECT_LT(result->validation.triples, file.train.size() / 20);

  const ModelFile earlier = EarlierModel(choices);
  for (const char* label : {"e0", "e77", "e229"})
    EXPECT_GT(Cosine(RowOf(file, label), RowOf(earlier, label)), 0.9);
}

TEST(From, KeepsChoicesButNotWhatFollowedFromThem) {
  const auto continued = [](const Choices& before, const Choices& now) {
    const auto result =
        FitQuietly({.graph = LearnableGraph(), .choices = now, .from = EarlierModel(before)});
    return result.ok() ? result->file.settings : result.status().ToString();
  };
  using testing::HasSubstr;
  EXPECT_THAT(continued({{"model", "transe"}, {"loss", "margin"}, {"margin", "6"}}, {}),
              HasSubstr(R"("loss":"margin","margin":6.0)"));
  EXPECT_THAT(continued({{"optimizer", "sgd"}, {"learning-rate", "2"}}, {{"optimizer", "adam"}}),
              HasSubstr(R"("learning-rate":0.003)"));
  EXPECT_THAT(continued({{"negatives", "50"}}, {{"candidates", "1vsall"}}), HasSubstr("1vsall"));
  EXPECT_THAT(continued({{"model", "rescal"}, {"warmup", "50"}}, {}), HasSubstr(R"("warmup":0,)"));
}

TEST(From, ANewConstraintHoldsForOldRowsToo) {
  const auto result =
      FitQuietly({.graph = LearnableGraph(),
                  .choices = {{"constraint", "non-negative"}, {"negatives", "1"}, {"epochs", "1"}},
                  .from = EarlierModel({})});
  EXPECT_EQ(std::ranges::min(result->file.weights.entities.values()), 0);
}

TEST(From, FreezingChangesNothingOld) {
  for (const char* name : {"complex", "transh", "tucker", "tucker-linear", "nam-rmnn"}) {
    SCOPED_TRACE(name);
    const ModelFile earlier = EarlierModel({{"model", name}});
    const auto result = FitQuietly(
        {.graph = LearnableGraph(), .from = EarlierModel({{"model", name}}), .freeze = true});
    ASSERT_OK(result);
    const ModelFile& file = result->file;
    EXPECT_GT(result->validation.overall.mrr, 0.35);
    for (const char* label : {"e0", "e77", "e229"})
      EXPECT_TRUE(AllNear(RowOf(file, label), RowOf(earlier, label), 0));
    EXPECT_TRUE(AllNear(file.weights.relations[1], earlier.weights.relations[0], 0));
    EXPECT_TRUE(file.weights.dense == earlier.weights.dense &&
                file.weights.statistics == earlier.weights.statistics);
  }
}

TEST(From, AnotherModelLendsItsVectors) {
  const Choices transe = {{"model", "transe"}, {"distance", "l2"}};
  const auto result =
      FitQuietly({.graph = LearnableGraph(),
                  .choices = {{"model", "transr"}, {"learning-rate", "0"}, {"epochs", "1"}},
                  .from = EarlierModel(transe)});
  ASSERT_OK(result);
  const ModelFile earlier = EarlierModel(transe);
  EXPECT_TRUE(AllNear(RowOf(result->file, "e5"), RowOf(earlier, "e5"), 0));
  EXPECT_TRUE(
      AllNear(result->file.weights.relations[1].first(32), earlier.weights.relations[0], 0));

  EXPECT_TRUE(FailsWith(
      FitQuietly(
          {.graph = LearnableGraph(), .choices = {{"dim", "8"}}, .from = EarlierModel(transe)}),
      StatusCode::kInvalidArgument, "dim 32"));
  EXPECT_TRUE(FailsWith(FitQuietly({.graph = LearnableGraph(), .freeze = true}),
                        StatusCode::kInvalidArgument, "--freeze needs"));
}

class Resuming : public testing::Test {
 protected:
  // Interrupts the run once it has replaced its checkpoint, which it does at every step, a few
  // times.
  absl::StatusOr<FitResult> FitBriefly(FitInput input) {
    Checkpoint checkpoint(path_);
    std::atomic<bool> interrupted = false;
    const std::jthread interrupter([&](const std::stop_token& stop) {
      std::error_code absent;
      auto written = std::filesystem::last_write_time(path_, absent);
      for (int changes = 0; changes < 4 && !stop.stop_requested(); std::this_thread::yield()) {
        const auto now = std::filesystem::last_write_time(path_, absent);
        changes += std::exchange(written, now) != now ? 1 : 0;
      }
      interrupted = true;
    });
    Quiet quiet;
    input.choices["evidence"] = "false";  // As FitQuietly has it.
    return Fit(std::move(input),
               {quiet.pool, quiet.progress, {}, &checkpoint, 0, Resume::kAlways, &interrupted});
  }

  void ExpectTheUnbrokenResult(const std::function<FitInput()>& input) {
    std::filesystem::remove(path_);
    absl::StatusOr<FitResult> resumed = FitBriefly(input());
    while (absl::IsCancelled(resumed.status())) resumed = FitBriefly(input());
    ASSERT_OK(resumed);
    const FitResult unbroken = *FitQuietly(input());
    EXPECT_TRUE(resumed->file.weights == unbroken.file.weights);
    EXPECT_EQ(resumed->file.metrics, unbroken.file.metrics);
  }

  Scratch scratch_;
  std::string path_ = scratch_.Path("m.kge.checkpoint");
};

TEST_F(Resuming, GivesTheModelOfAnUnbrokenRun) {
  const Choices brief = {
      {"epochs", "2"}, {"batch-size", "64"}, {"decay", "0.9"}, {"plateau-decay", "0.5"}};
  ExpectTheUnbrokenResult([&] {
    return FitInput{LearnableGraph(), For("tucker", {{"dim", "8"}, {"epochs", "2"}})};
  });
  ThreadPool pool(1);
  const std::string saved = scratch_.Path("earlier.kge");
  ASSERT_OK(SaveModel(EarlierModel({}), saved));
  const auto earlier = [&] { return *LoadModel(saved, pool); };
  ExpectTheUnbrokenResult(
      [&] { return FitInput{.graph = LearnableGraph(), .choices = brief, .from = earlier()}; });
  ExpectTheUnbrokenResult([&] {
    return FitInput{
        .graph = LearnableGraph(), .choices = For("transd", brief), .generator = earlier()};
  });
}

TEST_F(Resuming, OnlyTheSameInputAndSettings) {
  ASSERT_TRUE(FailsWith(FitBriefly({LearnableGraph()}), StatusCode::kCancelled, "--resume"));
  EXPECT_TRUE(FailsWith(FitBriefly({LearnableGraph(), {{"seed", "5"}}}),
                        StatusCode::kFailedPrecondition, "--seed '0', not '5'"));
  Graph changed = LearnableGraph();
  changed.triples.pop_back();
  EXPECT_TRUE(
      FailsWith(FitBriefly({std::move(changed)}), StatusCode::kFailedPrecondition, "other input"));

  ThreadPool pool(1);
  EXPECT_TRUE(FailsWith(LoadModel(path_, pool), StatusCode::kInvalidArgument,
                        "checkpoint of an unfinished run"));
}

}  // namespace
}  // namespace kgserve
