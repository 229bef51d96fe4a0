// What the papers prove of the models. That HolE is circular correlation is checked with the other
// formulas, in core/plain_models.cc.

#include <algorithm>

#include "core/kernels/rows.h"
#include "core/models/registry.h"
#include "core/predict/features.h"
#include "core/predict/table_scorer.h"
#include "tests/trainer/fitting.h"

namespace kgserve {
namespace {

constexpr int kEntities = 6;
constexpr int kRelations = 2;

std::vector<Triple> AllTriples() {
  std::vector<Triple> triples(kEntities * kRelations * kEntities);
  for (int i = 0; i < std::ssize(triples); ++i)
    triples[i] = {i / kEntities / kRelations, i / kEntities % kRelations, i % kEntities};
  return triples;
}

std::vector<float> Scores(const ModelFile& file, std::span<const Triple> triples) {
  ThreadPool pool(1);
  const FactIndex none(file.weights.entities.rows(), file.weights.relations.rows(), {}, pool);
  const TableScorer scorer(*file.model, file.spec.reciprocal, file.weights, pool);
  std::vector<float> scores;
  std::ranges::transform(FeaturesOf(triples, scorer, none), std::back_inserter(scores), TailScore);
  return scores;
}

std::vector<float> AllScores(const ModelFile& file) { return Scores(file, AllTriples()); }

// TuckER over the given rows, with core(relation, head, tail), and batch norms that change nothing.
ModelFile TuckerWith(const Matrix& entities, const Matrix& relations,
                     const std::function<float(int, int, int)>& core) {
  const int d = entities.cols();
  ModelFile file = RandomModel(
      {.name = "tucker", .dim = d, .relation_dim = relations.cols(), .reciprocal = true},
      ClubGraph(kEntities, kRelations, 1));
  file.weights.entities = entities;
  Convert(relations.values(), file.weights.relations.values());
  const Row dense = file.weights.dense.Zero()[0];
  Rng rng(0);
  file.model->InitDense(dense, file.weights.statistics.Zero()[0], rng);
  Affine(1 - 1e-5F, 0, file.weights.statistics[0]);
  for (int i = 0; i < relations.cols() * d * d; ++i) dense[i] = core(i / d / d, i / d % d, i % d);
  return file;
}

TEST(Tucker, HasTheBilinearModelsAsSpecialCases) {
  constexpr int kDim = 3;
  const std::map<std::string, std::function<float(int, int, int)>> cores = {
      {"rescal", [](int r, int h, int t) { return r == h * kDim + t ? 1 : 0; }},
      {"distmult", [](int r, int h, int t) { return r == h && h == t ? 1 : 0; }},
      {"complex",
       [](int r, int h, int t) {
         // Of the products of real and imaginary parts, those with two imaginary ones or none are
         // real.
         if (r % kDim != h % kDim || h % kDim != t % kDim ||
             (r / kDim + h / kDim + t / kDim) % 2 == 1)
           return 0;
         return r >= kDim && h >= kDim ? -1 : 1;
       }},
      {"simple",
       [](int r, int h, int t) { return r == h && t == (h + kDim) % (2 * kDim) ? 0.5F : 0; }},
  };
  for (const auto& [name, core] : cores) {
    const ModelFile special =
        RandomModel({.name = name, .dim = kDim}, ClubGraph(kEntities, kRelations, 1));
    const ModelFile tucker = TuckerWith(special.weights.entities, special.weights.relations, core);
    EXPECT_TRUE(AllNear(AllScores(tucker), AllScores(special), 1e-5)) << name;
  }
}

Matrix Identity(int size) {
  Matrix identity(size, size);
  identity.Zero();
  for (int i = 0; i < size; ++i) identity[i][i] = 1;
  return identity;
}

TEST(Tucker, RepresentsAnyGraphExactly) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const auto truth = [&](int r, int h, int t) {
      return Rng(seed).Fork(r).Fork(h).Fork(t).Below(2) == 0 ? 1.0F : -1.0F;
    };
    std::vector<float> want;
    for (const auto [head, relation, tail] : AllTriples())
      want.push_back(truth(relation, head, tail));
    EXPECT_TRUE(AllNear(AllScores(TuckerWith(Identity(kEntities), Identity(kRelations), truth)),
                        want, 1e-5));
  }
}

// Relations are maps between groups of 60 entities. A fifth of one map is left out, and
// only the pattern gives it away.
class Pattern {
 public:
  // The facts (from + i, relation, to + i), with the last `left_out` of them kept for the test.
  Pattern& Link(int from, int relation, int to, int left_out = 0) {
    for (int i = 0; i < kGroup; ++i)
      (i < kGroup - left_out ? train_ : test_)
          .push_back({from * kGroup + i, relation, to * kGroup + i});
    return *this;
  }

  ModelFile Train(const std::string& model) {
    Graph graph = ClubGraph(3 * kGroup, 3, 1);
    std::sort(train_.begin(), train_.end());
    graph.triples = train_;
    // Only the number of epochs is chosen on these facts, and for each model alike.
    return std::move(FitQuietly({.graph = std::move(graph),
                                 .choices = {{"model", model},
                                             {"dim", "32"},
                                             {"reciprocal", "false"},
                                             {"patience", "100"}},
                                 .valid = test_})
                         ->file);
  }
  double MrrOf(const std::string& model) { return Mrr(Train(model), test_); }

 private:
  static constexpr int kGroup = 60;
  std::vector<Triple> train_;
  std::vector<Triple> test_;
};

TEST(Patterns, RotateLearnsSymmetryAndTranseCannot) {
  Pattern pattern;
  pattern.Link(0, 0, 1).Link(1, 0, 0, 12);
  EXPECT_GT(pattern.MrrOf("rotate"), 0.95);
  // TransE must shrink the step to nothing, and then each entity is its own best answer.
  EXPECT_LE(pattern.MrrOf("transe"), 0.6);
}

TEST(Patterns, RotateLearnsInversion) {
  EXPECT_GT(Pattern().Link(0, 0, 1).Link(1, 1, 0, 12).MrrOf("rotate"), 0.95);
}

TEST(Patterns, RotateLearnsComposition) {
  EXPECT_GT(Pattern().Link(0, 0, 1).Link(1, 1, 2).Link(0, 2, 2, 12).MrrOf("rotate"), 0.95);
}

TEST(Patterns, RotateLearnsAntisymmetryAndDistmultCannot) {
  // The share of facts that score clearly above their reverse.
  const auto share_directed = [](const std::string& model) {
    const ModelFile file = Pattern().Link(0, 0, 1).Link(1, 0, 2).Link(0, 1, 1, 12).Train(model);
    const auto directed = [&](const Triple& fact) {
      const std::vector<float> scores =
          Scores(file, {{fact, {fact.tail, fact.relation, fact.head}}});
      return scores[0] > scores[1] + 0.01F;
    };
    return static_cast<double>(std::ranges::count_if(file.train, directed)) /
           static_cast<double>(file.train.size());
  };
  EXPECT_EQ(share_directed("rotate"), 1);
  EXPECT_EQ(share_directed("distmult"), 0);
}

}  // namespace
}  // namespace kgserve
