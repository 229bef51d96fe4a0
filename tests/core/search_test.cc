// Exact search must equal a plain f32 scan, whatever the table holds.

#include <algorithm>
#include <cmath>

#include "core/kernels/rows.h"
#include "core/kernels/score.h"
#include "core/search/exact_search.h"
#include "tests/core/plain_metric.h"
#include "tests/support.h"

namespace kgserve {
namespace {

// Rows that strain the bound.
void Distort(int kind, Matrix& rows, Rng& rng) {
  for (int i = 0; i < rows.rows(); ++i) {
    const Row row = rows[i];
    switch (kind) {
      case 0:  // Many exact ties.
        if (i > 4) Convert(rows[static_cast<int>(rng.Below(4))], row);
        break;
      case 1:  // Zero rows.
        if (rng.Below(2) == 0) Affine(0, 0, row);
        break;
      case 2:  // One huge row.
        if (i == rows.rows() / 2) Affine(1e6F, 0, row);
        break;
      case 3:  // Every magnitude, down to denormal.
        Affine(std::pow(10.0F, static_cast<float>(4 - rng.Below(48))), 0, row);
        break;
      case 4:  // Differences far below a quantisation step.
        if (i == 0) break;
        Affine(1e-6F, 0, row);
        AddScaled(1, rows[0], row);
        break;
      case 5:  // One value that takes the whole range of the codes.
        row[rng.Below(rows.cols())] = 300;
        break;
      case 6:  // Codes with no error, all at the ends of the range.
        for (float& value : row) value = std::copysign(1.0F, value);
        break;
      default:
        break;
    }
  }
}

struct Case {
  Case(uint64_t seed, int entities, int length, int count) : rng(seed) {
    const MetricShape& shape = kMetricShapes[seed % kMetricShapes.size()];
    metric = shape.metric;
    rows = RandomVectors(shape.metric, entities, shape.candidate_planes, length, rng);
    vectors = RandomVectors(shape.metric, count, shape.query_planes, length, rng);
    Distort(static_cast<int>(seed / kMetricShapes.size() % 8), rows, rng);
    Distort(static_cast<int>(rng.Below(12)), vectors, rng);
    bias = RandomMatrix(1, entities + kPanelRows, rng);
    gain = bias;
    Affine(1, 1, gain[0]);
    for (int entity = 0; entity < entities; ++entity) {
      if (rng.Below(2) == 0) some.push_back(entity);
    }
    excluded.resize(count);
    for (int i = 0; i < count; ++i) {
      const double share = std::array{0.0, 0.1, 0.97, 1.0}[rng.Below(4)];
      for (int entity = 0; entity < entities; ++entity) {
        if (rng.Uniform() < share) excluded[i].push_back(entity);
      }
      const Query query = std::array{Query{vectors[i], bias[0].data(), 100},
                                     Query{vectors[i], nullptr, 0, gain[0].data()},
                                     Query{vectors[i]}, Query{vectors[i]}}[rng.Below(4)];
      const int entity = static_cast<int>(rng.Below(entities));
      const int k = std::array{1, 10, 10, 100, entities + 5}[rng.Below(5)];
      top_k.push_back({query, {excluded[i], i % 2 == 0 ? entity : kUnknown}, k});
      if (i % 3 == 2) top_k.back().filter.only = some;
      rank.push_back({query, excluded[i], entity});
    }
  }

  std::vector<Match> PlainScan(const Query& query, const Filter& filter) const {
    std::vector<Match> matches;
    for (int entity = 0; entity < rows.rows(); ++entity) {
      if (!filter.Allows(entity)) continue;
      float score = 0;
      ScoreBlock(metric, Reshape(query.vector, 1), std::array{rows[entity].data()},
                 {&score, 1, 1, 1});
      if (query.bias != nullptr) score = (score + query.bias[entity]) + query.offset;
      if (query.gain != nullptr) score *= query.gain[entity];
      matches.push_back({entity, score});
    }
    return matches;
  }

  void Check(ThreadPool& pool) const {
    const ExactSearch search(metric, rows.view(), pool);
    const std::vector<std::vector<Match>> found = search.TopK(top_k);
    const std::vector<Standing> standings = search.Rank(rank);
    for (size_t i = 0; i < top_k.size(); ++i) {
      std::vector<Match> best = PlainScan(top_k[i].query, top_k[i].filter);
      std::ranges::stable_sort(best, std::greater(), &Match::score);
      best.resize(std::min<size_t>(best.size(), top_k[i].k));
      ASSERT_TRUE(found[i] == best) << "top-k of query " << i;

      const float target = PlainScan(rank[i].query, {})[rank[i].target].score;
      Standing want;
      for (const Match& match : PlainScan(rank[i].query, {rank[i].excluded, rank[i].target})) {
        want.above += match.score > target ? 1 : 0;
        want.tied += match.score == target ? 1 : 0;
      }
      ASSERT_TRUE(standings[i] == want) << "rank of query " << i;
    }
  }

  Rng rng;
  Metric metric;
  Matrix rows;
  Matrix vectors;
  Matrix bias;
  Matrix gain;
  std::vector<int> some;
  std::vector<std::vector<int>> excluded;
  std::vector<ExactSearch::TopKTask> top_k;
  std::vector<ExactSearch::RankTask> rank;
};

class Search : public EveryTarget {};
RUN_ON_EVERY_TARGET(Search);

TEST_P(Search, EqualsAPlainScan) {
  ThreadPool pool(1);
  for (uint64_t seed = 0; seed < 32 * kMetricShapes.size(); ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(~seed);
    const auto up_to = [&](int most) { return 1 + static_cast<int>(rng.Below(most)); };
    Case(seed, up_to(300), up_to(70), up_to(14)).Check(pool);
  }
}

TEST(ThreadedSearch, EqualsAPlainScan) {
  ThreadPool pool(3);
  for (uint64_t seed = 0; seed < 8 * kMetricShapes.size(); seed += 4) {
    SCOPED_TRACE(seed);
    Case(seed, 20'000, 67, 3).Check(pool);  // Threads split the table.
    Case(seed, 130, 9, 700).Check(pool);    // Threads split the queries.
  }
}

TEST(WideSearch, SumsDoNotOverflow) {
  ThreadPool pool(1);
  Matrix rows(3, kMaxWidth);
  std::ranges::fill(rows.values(), 1);
  Affine(-1, 0, rows[0]);
  rows[1][0] = 0;
  const ExactSearch::TopKTask task = {{rows[2]}, {}, 1};
  EXPECT_TRUE(ExactSearch(Metric::kDot, rows.view(), pool).TopK({&task, 1})[0] ==
              (std::vector<Match>{{2, kMaxWidth}}));
}

}  // namespace
}  // namespace kgserve
