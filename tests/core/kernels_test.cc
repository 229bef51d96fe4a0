// Every kernel, on every SIMD target that the CPU has, against a plain loop.

#include <bit>
#include <cmath>
#include <numeric>

#include "core/kernels/product.h"
#include "core/kernels/proxy.h"
#include "core/kernels/rows.h"
#include "core/kernels/scan.h"
#include "core/kernels/score.h"
#include "core/kernels/update.h"
#include "tests/core/plain_metric.h"
#include "tests/support.h"

namespace kgserve {
namespace {

using Floats = std::vector<float>;

// Around each vector length, and not a multiple of any.
constexpr std::array kLengths = {1, 3, 4, 7, 8, 15, 16, 17, 33, 100};

class Kernels : public EveryTarget {
 protected:
  // On the heap and of the exact size, so that a sanitiser sees any access past the end.
  Floats Random(size_t size, float bound = 1) {
    Floats values(size);
    rng_.FillSymmetric(values, bound);
    return values;
  }

  Rng rng_{1};
};
RUN_ON_EVERY_TARGET(Kernels);

template <typename M>
auto RowPointers(M& matrix) {
  std::vector<decltype(matrix[0].data())> pointers(matrix.rows());
  for (int i = 0; i < matrix.rows(); ++i) pointers[i] = matrix[i].data();
  return pointers;
}

TEST_P(Kernels, ScoreBlock) {
  for (const MetricShape& shape : kMetricShapes) {
    for (const int length : kLengths) {
      const Matrix queries = RandomVectors(shape.metric, 7, shape.query_planes, length, rng_);
      const Matrix candidates =
          RandomVectors(shape.metric, 10, shape.candidate_planes, length, rng_);
      Matrix scores(7, 10);
      ScoreBlock(shape.metric, queries.view(), RowPointers(candidates), scores.view());
      for (int i = 0; i < 7; ++i) {
        for (int j = 0; j < 10; ++j) {
          ASSERT_NEAR(scores[i][j], PlainMetric(shape, queries[i], candidates[j]), 2e-6 * length);
          Matrix alone(1, 1);
          ScoreBlock(shape.metric, queries.view().Rows(i, 1), std::array{candidates[j].data()},
                     alone.view());
          ASSERT_EQ(alone[0][0], scores[i][j]) << "a score depends on its place in the block";
        }
      }
    }
  }
}

// Adds `weight` times the derivatives of one pair's score, by central differences.
void AddPlainSlopes(const MetricShape& shape, ConstRow query, ConstRow candidate, float weight,
                    Row d_query, Row d_candidate) {
  std::vector<double> q(query.begin(), query.end());
  std::vector<double> c(candidate.begin(), candidate.end());
  for (const auto& [values, slopes] : {std::pair(&q, d_query), std::pair(&c, d_candidate)}) {
    for (size_t k = 0; k < values->size(); ++k) {
      const auto score_at = [&](double& value, double moved) {
        const double kept = std::exchange(value, moved);
        const double score = PlainMetric(shape, std::span(q), std::span(c));
        value = kept;
        return score;
      };
      double& x = (*values)[k];
      slopes[k] +=
          weight * static_cast<float>((score_at(x, x + 1e-8) - score_at(x, x - 1e-8)) / 2e-8);
    }
  }
}

TEST_P(Kernels, ScoreBlockBackward) {
  for (const MetricShape& shape : kMetricShapes) {
    for (const int length : {1, 5, 16, 19}) {
      const Matrix queries = RandomVectors(shape.metric, 6, shape.query_planes, length, rng_);
      const Matrix table = RandomVectors(shape.metric, 4, shape.candidate_planes, length, rng_);
      const std::array listed = {0, 1, 1, 2, 3, 0};
      const Matrix d_scores = RandomMatrix(6, 6, rng_);
      Matrix d_queries = RandomMatrix(6, queries.cols(), rng_);
      Matrix d_table = RandomMatrix(4, table.cols(), rng_);
      Matrix want_queries = d_queries;
      Matrix want_table = d_table;
      std::vector<const float*> candidates;
      std::vector<float*> d_candidates;
      for (int j = 0; j < 6; ++j) {
        candidates.push_back(table[listed[j]].data());
        d_candidates.push_back(d_table[listed[j]].data());
        for (int i = 0; i < 6; ++i) {
          AddPlainSlopes(shape, queries[i], table[listed[j]], d_scores[i][j], want_queries[i],
                         want_table[listed[j]]);
        }
      }
      ScoreBlockBackward(shape.metric, queries.view(), candidates, d_scores.view(),
                         d_queries.view(), d_candidates);
      EXPECT_TRUE(AllNear(d_queries.values(), want_queries.values(), 3e-3));
      EXPECT_TRUE(AllNear(d_table.values(), want_table.values(), 3e-3));
    }
  }
}

TEST_P(Kernels, CoincidingPointsHaveNoGradient) {
  const Matrix point = RandomMatrix(1, 6, rng_);
  const Matrix one = RandomMatrix(1, 1, rng_);
  Matrix gradient(1, 6);
  Matrix d_candidate(1, 6);
  for (const Metric metric : {Metric::kL2, Metric::kL1, Metric::kModuli, Metric::kTorusL1}) {
    ScoreBlockBackward(metric, point.view(), RowPointers(point), one.view(), gradient.Zero().view(),
                       RowPointers(d_candidate.Zero()));
    EXPECT_TRUE(AllNear(gradient.values(), Floats(6), 0));
  }
}

TEST_P(Kernels, BracketsHoldTheScoreAndAreNarrow) {
  ThreadPool pool(1);
  for (const MetricShape& shape : kMetricShapes) {
    for (const int length : kLengths) {
      const Matrix rows =
          RandomVectors(shape.metric, kPanelRows, shape.candidate_planes, length, rng_);
      const Matrix queries =
          RandomVectors(shape.metric, 1 + length % kMaxProbes, shape.query_planes, length, rng_);
      Matrix scores(queries.rows(), kPanelRows);
      ScoreBlock(shape.metric, queries.view(), RowPointers(rows), scores.view());
      std::vector<Probe> probes;
      for (int i = 0; i < queries.rows(); ++i) {
        probes.push_back({.query = QuantizedQuery(shape.metric, queries[i]),
                          .floor = scores[i][0],
                          .ceiling = scores[i][1]});
      }
      std::array<PanelBounds, kMaxProbes> all_bounds;
      BoundPanel(QuantizedTable(shape.metric, rows.view(), pool), 0, probes, all_bounds.data());
      for (int i = 0; i < queries.rows(); ++i) {
        const PanelBounds& bounds = all_bounds[i];
        for (int j = 0; j < kPanelRows; ++j) {
          ASSERT_LE(bounds.lower[j], scores[i][j]);
          ASSERT_GE(bounds.upper[j], scores[i][j]);
          ASSERT_LT(bounds.upper[j] - bounds.lower[j], 0.04 * length);
          ASSERT_EQ(bounds.below_floor >> j & 1, bounds.upper[j] < probes[i].floor);
          ASSERT_EQ(bounds.above_ceiling >> j & 1, bounds.lower[j] > probes[i].ceiling);
        }
      }
    }
  }
}

TEST_P(Kernels, Reductions) {
  EXPECT_EQ(Max({}), -INFINITY);
  for (const int length : kLengths) {
    Floats x = Random(length);
    const Floats y = Random(length);
    EXPECT_NEAR(Dot(x, y), std::inner_product(x.begin(), x.end(), y.begin(), 0.0), 1e-5);
    for (float& value : x) value -= 2;
    EXPECT_EQ(Max(x), std::ranges::max(x));
  }
}

TEST_P(Kernels, LinearMaps) {
  for (const int length : kLengths) {
    const Floats x = Random(length);
    Floats y = Random(length);
    Floats want(length);
    for (int i = 0; i < length; ++i) want[i] = -2 * (y[i] + 3 * x[i]) + 5;
    AddScaled(3, x, y);
    Affine(-2, 5, y);
    EXPECT_TRUE(AllNear(y, want, 1e-5));
  }
}

TEST_P(Kernels, Exponentiate) {
  for (const int length : kLengths) {
    Floats x = Random(length, 2);
    x[0] = -1000;
    Floats want(length);
    for (int i = 0; i < length; ++i) want[i] = std::exp(2 * x[i] - 4);
    EXPECT_NEAR(Exponentiate(2, -4, x), std::reduce(want.begin(), want.end()), 1e-4);
    EXPECT_TRUE(AllNear(x, want, 1e-6));
  }
  Floats broken = {1, NAN};
  EXPECT_TRUE(std::isnan(Exponentiate(1, 0, broken)));
}

TEST_P(Kernels, Softplus) {
  for (const int length : kLengths) {
    Floats x = Random(length, 8);
    x[0] = length % 2 == 0 ? 200 : -200;
    const Floats weights = Random(length);
    Floats want(length);
    double sum = 0;
    for (int i = 0; i < length; ++i) {
      sum += weights[i] * std::log1p(std::exp(x[i] + 1.0));
      want[i] = static_cast<float>(weights[i] / (1 + std::exp(-x[i] - 1.0)));
    }
    EXPECT_NEAR(Softplus(1, weights, x), sum, 2e-4);
    EXPECT_TRUE(AllNear(x, want, 1e-6));
  }
}

TEST_P(Kernels, SquaredErrorAndHinge) {
  for (const int length : kLengths) {
    Floats x = Random(length);
    const Floats weights = Random(length);
    Floats slopes = Random(length);
    Floats want_slopes = slopes;
    Floats want_errors(length);
    std::array<float, 3> want = {};
    for (int i = 0; i < length; ++i) {
      const float z = x[i] + 0.25F;
      want[0] += weights[i] * std::max(z, 0.0F);
      want[1] += z > 0 ? weights[i] : 0;
      want_slopes[i] += z > 0 ? weights[i] : 0;
      want[2] += weights[i] * z * z;
      want_errors[i] = 2 * weights[i] * z;
    }
    const auto [loss, active] = Hinge(0.25F, weights, x, slopes);
    EXPECT_TRUE(AllNear(std::array{loss, active, SquaredError(0.25F, weights, x)}, want, 1e-5));
    EXPECT_TRUE(AllNear(slopes, want_slopes, 1e-6));
    EXPECT_TRUE(AllNear(x, want_errors, 1e-6));
  }
}

TEST_P(Kernels, DropoutKeepsTheMeanAndRepeatsItsMask) {
  const auto mask = [](uint64_t seed, size_t size) {
    Floats ones(size, 1);
    Dropout(0.25F, seed, 0, ones);
    return ones;
  };
  const Floats first = mask(1, 20'001);
  EXPECT_THAT(first, testing::Each(testing::AnyOf(0, testing::FloatEq(4.0F / 3))));
  EXPECT_NEAR(std::reduce(first.begin(), first.end()) / 20'001, 1, 0.02);
  EXPECT_EQ(mask(1, 37), Floats(first.begin(), first.begin() + 37));
  EXPECT_NEAR(Dot(first, mask(2, 20'001)) / 20'001, 1, 0.03) << "masks are correlated";
}

float Widen(BFloat16 value) { return std::bit_cast<float>(static_cast<uint32_t>(value) << 16); }

TEST_P(Kernels, BFloat16RoundsToNearest) {
  for (const int length : kLengths) {
    const Floats x = Random(length);
    std::vector<BFloat16> narrow(length);
    Convert(x, narrow);
    for (int i = 0; i < length; ++i) {
      EXPECT_NEAR(Widen(narrow[i]), x[i], std::ldexp(1.0, std::ilogb(x[i]) - 8));
    }
  }
}

TEST_P(Kernels, PowerPenalty) {
  for (const int length : kLengths) {
    for (const int variant : {2, 3, 4, 5, 6, 7}) {
      const int power = variant / 2;
      const bool complex = variant % 2 == 1;
      const int size = complex ? 2 * length : length;
      const Floats x = Random(size);
      Floats gradient = Random(size);
      Floats want = gradient;
      double sum = 0;
      for (int i = 0; i < size; ++i) {
        const double modulus = std::hypot(x[i], complex ? x[(i + length) % size] : 0);
        sum += 0.5 * std::pow(modulus, power) / (complex ? 2 : 1);
        want[i] += static_cast<float>(0.5 * power * std::pow(modulus, power - 2) * x[i]);
      }
      EXPECT_NEAR(AddPowerPenalty(power, complex, 0.5F, x, gradient), sum, 1e-3 * sum);
      EXPECT_TRUE(AllNear(gradient, want, 2e-3));
    }
  }
}

TEST_P(Kernels, Optimizers) {
  for (const int length : kLengths) {
    Floats gradient = Random(length);
    gradient[0] = 0;
    Floats adagrad = Random(length);
    Floats adam = adagrad;
    Floats want_adagrad = adagrad;
    Floats want_adam = adagrad;
    Floats sums(length);
    Floats means(length);
    Floats squares(length);
    for (int step = 1; step <= 3; ++step) {
      AdagradStep(0.1F, gradient, sums, adagrad);
      AdamStep(0.01F, gradient, means, squares, adam);
      // Under a constant gradient both have closed forms.
      const double adam_step = (1 - std::pow(0.9, step)) / std::sqrt(1 - std::pow(0.999, step));
      for (int i = 1; i < length; ++i) {
        want_adagrad[i] -= static_cast<float>(std::copysign(0.1 / std::sqrt(step), gradient[i]));
        want_adam[i] -= static_cast<float>(std::copysign(0.01 * adam_step, gradient[i]));
      }
    }
    EXPECT_TRUE(AllNear(adagrad, want_adagrad, 2e-4));
    EXPECT_TRUE(AllNear(adam, want_adam, 2e-4));
  }
}

BasicMatrix<BFloat16> Narrowed(const Matrix& matrix) {
  BasicMatrix<BFloat16> narrow(matrix.rows(), matrix.cols());
  Convert(matrix.values(), narrow.values());
  return narrow;
}

TEST(Proxy, ForgivesOneLargeGapAsASumOfModuliDoes) {
  const auto estimate = [](const Floats& candidate) {
    Floats of_query(ProxyWidth(Metric::kModuli, 18));
    Floats of_candidate = of_query;
    QueryFeatures(Metric::kModuli, Floats(18), of_query);
    CandidateFeatures(Metric::kModuli, candidate, of_candidate);
    return Dot(of_query, of_candidate);
  };
  // Their moduli sum to 5 and 9, but their squares to 25 and 9.
  Floats one_large(18);
  one_large[0] = 3;
  one_large[9] = 4;
  Floats many_small(18);
  std::fill_n(many_small.begin(), 9, 1);
  EXPECT_GT(estimate(one_large), estimate(many_small));
}

TEST(Product, MatchesAPlainLoop) {
  Rng rng(2);
  for (const Transpose transpose : {Transpose::kNeither, Transpose::kFirst, Transpose::kSecond}) {
    for (const auto [m, n, k] :
         {std::array{1, 1, 1}, {1, 9, 5}, {9, 1, 5}, {5, 9, 1}, {19, 70, 33}}) {
      const bool first = transpose == Transpose::kFirst;
      const bool second = transpose == Transpose::kSecond;
      // `a` is used through a view that leaves out its last two columns.
      const Matrix a = RandomMatrix(first ? k : m, (first ? m : k) + 2, rng);
      const Matrix b = RandomMatrix(second ? n : k, second ? k : n, rng);
      Matrix want(m, n);
      want.Zero();
      for (int i = 0; i < m * n * k; ++i) {
        const auto [row, column, inner] = std::array{i / k / n, i / k % n, i % k};
        want[row][column] += (first ? a[inner][row] : a[row][inner]) *
                             (second ? b[column][inner] : b[inner][column]);
      }
      Matrix out = RandomMatrix(m, n, rng);
      if (HasFastBFloat16()) {
        Multiply(Narrowed(a).view().Cols(0, a.cols() - 2), Narrowed(b).view(), transpose,
                 out.view());
        EXPECT_TRUE(AllNear(out.values(), want.values(), 0.03));
      }
      Multiply(a.view().Cols(0, a.cols() - 2), b.view(), transpose, out.view());
      MultiplyAdd(a.view().Cols(0, a.cols() - 2), b.view(), transpose, out.view());
      Affine(2, 0, want.values());
      EXPECT_TRUE(AllNear(out.values(), want.values(), 1e-4));
    }
  }
}

}  // namespace
}  // namespace kgserve
