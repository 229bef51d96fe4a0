#include "tests/support.h"

#define HWY_WANT_AVX3_DL
#include <hwy/targets.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "core/models/registry.h"

namespace kgserve {

testing::AssertionResult FailsWith(const absl::Status& status, absl::StatusCode code,
                                   std::string_view text) {
  if (status.code() == code && MessageOf(status).find(text) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the status is " << status;
}

testing::AssertionResult AllNear(ConstRow got, ConstRow want, double tolerance) {
  if (got.size() != want.size()) return testing::AssertionFailure() << "the sizes differ";
  for (size_t i = 0; i < got.size(); ++i) {
    if (std::abs(got[i] - want[i]) <= tolerance) continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << got[i] << ", not " << want[i];
  }
  return testing::AssertionSuccess();
}

Scratch::Scratch() : folder_(testing::TempDir() + "kgserve-XXXXXX") {
  EXPECT_NE(mkdtemp(folder_.data()), nullptr);
}

Scratch::~Scratch() { std::filesystem::remove_all(folder_); }

std::string Scratch::Write(std::string_view name, std::string_view content) const {
  std::filesystem::remove(Path(name));  // Truncating would wait for the disk.
  std::ofstream(Path(name), std::ios::binary) << content;
  return Path(name);
}

std::string ReadFile(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

std::vector<int64_t> EveryTarget::Targets() { return hwy::SupportedAndGeneratedTargets(); }

std::string EveryTarget::Name(const testing::TestParamInfo<int64_t>& info) {
  return hwy::TargetName(info.param);
}

// Better targets have lower bits, so this leaves the one under test and its fallbacks.
void EveryTarget::SetUp() { hwy::DisableTargets(GetParam() - 1); }
void EveryTarget::TearDown() { hwy::DisableTargets(0); }

std::vector<std::string> EveryModel::Names() {
  std::vector<std::string> names;
  for (const ModelKind& kind : ModelKinds()) {
    if (kind.distances[0].empty()) names.emplace_back(kind.name);
    for (const std::string_view distance : kind.distances) {
      if (!distance.empty()) names.push_back(fmt::format("{}/{}", kind.name, distance));
    }
  }
  return names;
}

std::string EveryModel::Name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace_if(
      name, [](char c) { return c == '-' || c == '/'; }, '_');
  return name;
}

Matrix RandomMatrix(int rows, int cols, Rng& rng) {
  Matrix matrix(rows, cols);
  rng.FillSymmetric(matrix.values(), 1);
  return matrix;
}

Graph ClubGraph(int entities, int relations, int clubs) {
  Graph graph;
  for (int i = 0; i < entities; ++i) graph.labels.entities.Add(fmt::format("e{}", i));
  for (int i = 0; i < relations; ++i) graph.labels.relations.Add(fmt::format("r{}", i));
  Rng rng(7);
  for (int head = 0; head < entities / 2; ++head) {
    for (int relation = 0; relation < relations; ++relation) {
      for (int tail = head % clubs; tail < entities; tail += clubs) {
        if (tail >= entities / 2 && rng.Below(DivideRoundingUp(entities, clubs)) < 8)
          graph.triples.push_back({head, relation, tail});
      }
    }
  }
  return graph;
}

ModelSpec SmallSpec(const std::string& variant, bool reciprocal) {
  const std::string name = variant.substr(0, variant.find('/'));
  const ModelKind& kind = **FindModelKind(name);
  return {.name = name,
          .dim = 18,
          .relation_dim = kind.Has(kRelationDim) ? 5 : 0,
          .reciprocal = reciprocal || kind.Has(kNetwork),
          .distance = variant.substr(std::min(name.size() + 1, variant.size()))};
}

ModelFile RandomModel(const ModelSpec& spec, Graph graph) {
  ModelFile file;
  file.spec = spec;
  file.model = *CreateModel(spec);
  const Layout& layout = file.model->layout();
  Rng rng(11);
  file.weights = {RandomMatrix(graph.labels.entities.size(), layout.entity_width, rng),
                  RandomMatrix(graph.labels.relations.size() * (spec.reciprocal ? 2 : 1),
                               layout.relation_width, rng),
                  RandomMatrix(1, layout.dense_size, rng),
                  RandomMatrix(1, layout.statistics_size, rng)};
  for (float& value : file.weights.statistics.values()) value = 0.5F + std::abs(value);
  // Off the edges of any constraint, and with a network's activations near 1.
  for (Matrix* table : {&file.weights.entities, &file.weights.relations}) {
    for (int i = 0; i < table->rows() && layout.metric >= Metric::kGaussianKl; ++i) {
      for (float& mean : (*table)[i].first(spec.dim)) mean /= 8;
      for (float& variance : (*table)[i].last(spec.dim)) variance = 0.5F + std::abs(variance);
    }
  }
  for (int i = 0; i < file.weights.entities.rows(); ++i)
    file.model->ConstrainEntity(file.weights.entities[i]);
  for (int i = 0; i < file.weights.relations.rows(); ++i)
    file.model->ConstrainRelation(file.weights.relations[i]);
  for (float& value : file.weights.dense.values()) value /= 3;
  file.labels = std::move(graph.labels);
  file.train = std::move(graph.triples);
  return file;
}

}  // namespace kgserve
