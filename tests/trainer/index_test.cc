// An index, from its building to the answers that it gives.

#include <algorithm>

#include "core/kernels/rows.h"
#include "core/kernels/sketch.h"
#include "core/predict/predictor.h"
#include "core/predict/table_scorer.h"
#include "tests/support.h"
#include "trainer/effort.h"
#include "trainer/index_builder.h"
#include "trainer/index_cost.h"

namespace kgserve {
namespace {

constexpr int kEntities = 9'000;

// Entities in clumps of a hundred, as training leaves them.
ModelFile ClumpedModel(const std::string& variant) {
  ModelFile file = RandomModel(SmallSpec(variant, true), ClubGraph(kEntities, 1, kEntities / 10));
  Matrix& rows = file.weights.entities;
  for (int i = kEntities / 100; i < kEntities; ++i) {
    Affine(0.15F, 0, rows[i]);
    AddScaled(0.85F, rows[i % (kEntities / 100)], rows[i]);
  }
  return file;
}

ModelFile IndexedModel(const std::string& variant, float recall, ThreadPool& pool) {
  ModelFile file = ClumpedModel(variant);
  file.index = *BuildIndex(file, recall, pool);
  return file;
}

std::vector<Scorer::TopKTask> Tasks(Search search, int k = 10) {
  std::vector<Scorer::TopKTask> tasks;
  for (int i = 0; i < 400; ++i) {
    const int anchor = i * 11 + (i % 2 == 0 ? 0 : kEntities / 2);
    tasks.push_back(
        {.question = {anchor, 0, kSides[i % 2]}, .filter = {}, .k = k, .search = search});
  }
  return tasks;
}

class IndexedModels : public EveryModel {};
RUN_ON_EVERY_MODEL(IndexedModels);

TEST_P(IndexedModels, ReachTheirRecallWithTrueScores) {
  ThreadPool pool(2);
  const Scratch scratch;
  ASSERT_OK(SaveModel(IndexedModel(GetParam(), 0.9F, pool), scratch.Path("m.kge")));
  const ModelFile file = *LoadModel(scratch.Path("m.kge"), pool);
  TableScorer scorer(*file.model, true, file.weights, pool);
  scorer.UseIndex(*file.index);

  std::vector<Scorer::TopKTask> tasks = Tasks(Search::kApproximate);
  const std::vector<Ranking> found = scorer.TopK(tasks);
  const std::vector<Ranking> truth = scorer.TopK(Tasks(Search::kExact));
  double recall = 0;
  std::vector<std::vector<int>> lists(tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i) {
    ASSERT_FALSE(found[i].exact) << "every metric has a proxy that finds clumps";
    ASSERT_TRUE(truth[i].exact);
    recall += Recall(found[i].matches, truth[i].matches, 10);
    for (const Match& match : found[i].matches) lists[i].push_back(match.entity);
    std::ranges::sort(lists[i]);
    tasks[i].filter.only = lists[i];
  }
  EXPECT_GE(recall / 400, 0.88);
  const std::vector<Ranking> rescored = scorer.TopK(tasks);
  for (size_t i = 0; i < tasks.size(); ++i) ASSERT_TRUE(found[i].matches == rescored[i].matches);
}

class Indexed : public testing::Test {
 protected:
  Indexed() { scorer_.UseIndex(*file_.index); }

  Ranking Ask(const Scorer::TopKTask& task) { return scorer_.TopK({&task, 1})[0]; }

  ThreadPool pool_{3};
  ModelFile file_ = IndexedModel("complex", 0.9F, pool_);
  TableScorer scorer_{*file_.model, true, file_.weights, pool_};
};

TEST_F(Indexed, TheIndexDoesNotDependOnThreads) {
  ThreadPool alone(1);
  EXPECT_TRUE(*BuildIndex(file_, 0.9F, alone) == *file_.index);
}

TEST_F(Indexed, AnAnswerDoesNotDependOnItsBatch) {
  const std::vector<Scorer::TopKTask> tasks = Tasks(Search::kApproximate);
  const std::vector<Ranking> together = scorer_.TopK(tasks);
  for (size_t i = 0; i < tasks.size(); ++i)
    ASSERT_TRUE(Ask(tasks[i]).matches == together[i].matches);
}

TEST_F(Indexed, AutoUsesOnlyWhatWasMeasuredToPay) {
  Scorer::TopKTask task = Tasks(Search::kAuto)[0];
  EXPECT_FALSE(Ask(task).exact);
  Finding& finding = file_.index->findings[Cell{0, Side::kTail, 0}.number()];
  for (const Finding& bad : {Finding{0.89F, 0.1F}, Finding{0.99F, 1}, Finding{}}) {
    finding = bad;
    EXPECT_TRUE(Ask(task).exact);
  }
  EXPECT_FALSE(Ask(Tasks(Search::kAuto)[1]).exact) << "the other side";
  task.search = Search::kApproximate;
  EXPECT_FALSE(Ask(task).exact);
  EXPECT_TRUE(Ask(Tasks(Search::kAuto, kFittedK.back() + 1)[1]).exact);
}

TEST_F(Indexed, FiltersNeverShortenTheAnswer) {
  Scorer::TopKTask task = Tasks(Search::kApproximate)[0];
  for (const int removed : {1, 30, 300, kEntities - 10}) {
    std::vector<int> excluded;
    for (const Match& match : Ask({task.question, {}, removed + 1}).matches)
      excluded.push_back(match.entity);
    const int last = excluded.front();
    excluded.erase(excluded.begin());
    std::ranges::sort(excluded);
    task.filter = {excluded, last};
    for (const float effort : {1e-3F, 1.0F}) {
      task.effort = effort;
      const Ranking found = Ask(task);
      ASSERT_EQ(found.matches.size(), std::min(10, kEntities - removed - 1));
      for (const Match& match : found.matches) ASSERT_TRUE(task.filter.Allows(match.entity));
      EXPECT_TRUE(removed < 300 || found.exact) << "a narrow filter goes to exact search";
    }
  }
}

TEST_F(Indexed, MoreEffortFindsMore) {
  const std::vector<Ranking> truth = scorer_.TopK(Tasks(Search::kExact));
  double last = 0;
  for (const float effort : {0.2F, 1.0F, 1e3F}) {
    std::vector<Scorer::TopKTask> tasks = Tasks(Search::kApproximate);
    for (Scorer::TopKTask& task : tasks) task.effort = effort;
    double recall = 0;
    for (size_t i = 0; const Ranking& found : scorer_.TopK(tasks))
      recall += Recall(found.matches, truth[i++].matches, 10) / 400;
    EXPECT_GT(recall, std::exchange(last, recall));
  }
  EXPECT_NEAR(last, 1, 1e-9);
}

TEST_F(Indexed, EvaluationChargesForLostAnswers) {
  std::vector<Triple> triples;
  for (int head = 0; head < 300; ++head)
    triples.push_back({head, 0, Ask({{head, 0, Side::kTail}, {}, 1}).matches[0].entity});
  const FactIndex truth(kEntities, 1, {triples}, pool_);
  for (Effort& effort : file_.index->efforts) effort = {1, 10};
  const IndexCost exact = EvaluateSearch(scorer_, Search::kExact, 10, triples, truth);
  const IndexCost cheap = EvaluateSearch(scorer_, Search::kApproximate, 10, triples, truth);
  EXPECT_EQ(std::tuple(Summarize(exact.ranks[0]).mrr, exact.recall, exact.indexed_share),
            std::tuple(1, 1, 0));
  EXPECT_LT(cheap.recall, 0.9);
  EXPECT_LT(Summarize(cheap.ranks[0]).mrr, 0.95);
  EXPECT_NEAR(Summarize(cheap.ranks[0]).mrr, Summarize(cheap.ranks[0]).hits_at_1, 1e-3);
}

TEST_F(Indexed, AnIndexOfAnotherModelIsRefused) {
  const Scratch scratch;
  file_.index->list_of[3] = -1;
  ASSERT_OK(SaveModel(file_, scratch.Path("m.kge")));
  EXPECT_TRUE(FailsWith(LoadModel(scratch.Path("m.kge"), pool_), absl::StatusCode::kDataLoss,
                        "the index does not fit"));
}

TEST(DegenerateIndex, AnswersStayRight) {
  ThreadPool pool(2);
  for (const int entities : {2, 700}) {
    ModelFile file = RandomModel(SmallSpec("complex", true), ClubGraph(entities, 2, 1));
    file.weights.entities.Zero();
    if (entities == 2) file.train.clear();
    file.index = *BuildIndex(file, 0.98F, pool);
    const Predictor predictor(std::move(file), pool);
    const auto answers =
        predictor.Predict({{{.pattern = {"e0", "r1", ""}, .include_known = true}}});
    EXPECT_EQ(answers[0]->best.size(), std::min(10, entities - 1));
  }
}

class Sketches : public EveryTarget {};
RUN_ON_EVERY_TARGET(Sketches);

TEST_P(Sketches, AShortlistHoldsTheBestAndTheirTies) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Rng rng(seed);
    const auto up_to = [&](int most) { return 1 + static_cast<int>(rng.Below(most)); };
    // Rows of ±1 have exact codes, and many equal products.
    const int width = up_to(70);
    Matrix rows = RandomMatrix(up_to(2000), width, rng);
    Matrix queries = RandomMatrix(up_to(14), width, rng);
    for (Matrix* matrix : {&rows, &queries}) {
      for (float& value : matrix->values()) value = std::copysign(1.0F, value);
    }
    SketchTable table(DivideRoundingUp(rows.rows(), kPanelRows) + 1, width, seed % 2 == 0 ? 4 : 8);
    for (int i = 0; i < rows.rows(); ++i) table.Set(i, rows[i]);
    std::vector<float> bias(table.scale.size());
    for (size_t i = 0; i < bias.size(); ++i) bias[i] = static_cast<float>(i % 2) / 2;

    std::vector<SketchProbe> probes;
    for (int i = 0; i < queries.rows(); ++i) {
      probes.push_back(
          {QuantizedQuery(Metric::kDot, queries[i]), i % 2 == 0 ? nullptr : bias.data()});
      probes.back().shortlist.Reset(up_to(300));
    }
    std::vector<SketchProbe*> pointers;
    for (SketchProbe& probe : probes) pointers.push_back(&probe);
    ScanSketches(table, 0, table.codes.rows(), pointers);
    for (int i = 0; i < queries.rows(); ++i) {
      Shortlist& list = probes[i].shortlist;
      list.Trim();
      std::vector<Match> want;
      for (int row = 0; row < rows.rows(); ++row)
        want.push_back({row, Dot(queries[i], rows[row]) + (i % 2 == 0 ? 0 : bias[row])});
      std::vector<Match> best = want;
      KeepBest(list.wanted, best);
      std::vector<int> slots;
      for (const Match& match : want) {
        if (match.score >= best.back().score) slots.push_back(match.entity);
      }
      ASSERT_TRUE(std::ranges::equal(std::span(list.slots).first(list.size), slots)) << seed;
    }
  }
}

}  // namespace
}  // namespace kgserve
