#include "trainer/evaluate.h"

#include "core/predict/table_scorer.h"
#include "tests/support.h"

namespace kgserve {
namespace {

// Five entities and one relation, which score (h, r, t) as value[h] * value[t].
class OnPaper : public testing::Test {
 protected:
  Evaluation EvaluateValues(const std::vector<float>& values) {
    ModelFile file = RandomModel({.name = "complex", .dim = 1}, ClubGraph(5, 1, 1));
    file.weights.relations.Zero()[0][0] = 1;
    file.weights.entities.Zero();
    for (int i = 0; i < 5; ++i) file.weights.entities[i][0] = values[i];
    return Evaluate(TableScorer(*file.model, false, file.weights, pool_), test_, truth_);
  }

  ThreadPool pool_{1};
  std::vector<Triple> train_ = {{4, 0, 0}, {3, 0, 0}, {3, 0, 1}};
  std::vector<Triple> test_ = {{4, 0, 2}, {0, 0, 1}, {kUnknown, 0, 1}};
  FactIndex truth_{5, 1, {train_, test_}, pool_};
};

TEST_F(OnPaper, FilteredRanksWithTiesAndUnknowns) {
  // (4, r, ?) = 2: entity 0 is filtered, 1 is above and 3 ties: rank 2.5.
  // (0, r, ?) = 1: entity 0 is above: rank 2.
  // (?, r, 2) = 4: all four others are above: rank 5.
  // (?, r, 1) = 0: rank 1.
  // The unknown triple has rank 3 on both sides.
  const Evaluation result = EvaluateValues({9, 7, 5, 5, 1});
  EXPECT_EQ(result.triples, 3);
  EXPECT_EQ(result.unknown_triples, 1);
  EXPECT_DOUBLE_EQ(result.tail.mrr, (1 / 2.5 + 1 / 2.0 + 1 / 3.0) / 3);
  EXPECT_DOUBLE_EQ(result.head.mrr, (1 / 5.0 + 1 + 1 / 3.0) / 3);
  EXPECT_DOUBLE_EQ(result.overall.mrr, (result.tail.mrr + result.head.mrr) / 2);
  EXPECT_DOUBLE_EQ(result.overall.mean_rank, 16.5 / 6);
  EXPECT_DOUBLE_EQ(result.overall.hits_at_1, 1 / 6.0);
  EXPECT_DOUBLE_EQ(result.overall.hits_at_3, 5 / 6.0);
  EXPECT_DOUBLE_EQ(result.overall.hits_at_10, 1);
  EXPECT_DOUBLE_EQ(result.without_unknown.mrr, (0.4 + 0.5 + 0.2 + 1) / 4);
}

TEST_F(OnPaper, AConstantScorerIsAtChance) {
  // Two questions have four candidates after filtering, and two have five.
  const Evaluation result = EvaluateValues({1, 1, 1, 1, 1});
  EXPECT_DOUBLE_EQ(result.without_unknown.mean_rank, (2.5 + 3 + 3 + 2.5) / 4);
  EXPECT_EQ(result.overall.hits_at_1, 0);
}

TEST_F(OnPaper, MostFrequentAnswer) {
  // Tails count (2, 1, 0, 0, 0), so the ranks are 3 (0 is filtered, 1 above, two tie) and 2.
  // Heads count (0, 0, 0, 2, 1), so they are 2, and 3 (3 is filtered, 4 above, two tie).
  const Evaluation result =
      Evaluate(BaselineRanks(FactIndex(5, 1, {train_}, pool_), test_, truth_), test_);
  EXPECT_DOUBLE_EQ(result.without_unknown.mean_rank, 2.5);
  EXPECT_DOUBLE_EQ(result.without_unknown.mrr, (1 / 3.0 + 1 / 2.0) / 2);
}

}  // namespace
}  // namespace kgserve
