#include "core/predict/table_scorer.h"

#include <algorithm>
#include <numeric>

#include "core/base/stopwatch.h"
#include "core/kernels/rows.h"

namespace kgserve {
namespace {

// Questions are encoded and searched a chunk at a time, which bounds the memory of a call. A
// thread encodes a slice of a chunk.
constexpr int kChunk = 3072;
constexpr int kSlice = 64;

// A scan of the whole table costs as much as scoring one in this many of its rows in f32.
constexpr int kScanAdvantage = 32;
constexpr int kFewCandidates = 16;

constexpr double kMostWarmingSeconds = 5;

// Searches that are run together, and for each the index of the task that it serves.
template <typename Task>
struct Errands {
  void Add(const Task& task, int owner) {
    tasks.push_back(task);
    owners.push_back(owner);
  }

  std::vector<Task> tasks;
  std::vector<int> owners;
};

}  // namespace

TableScorer::TableScorer(const Model& model, bool reciprocal, const Weights& weights,
                         ThreadPool& pool)
    : Scorer(model, reciprocal, weights),
      pool_(pool),
      features_(Features(weights.entities.view())),
      searched_((features_.rows() > 0 ? features_ : weights.entities).view()),
      search_(searched_metric(), searched_, pool),
      similarity_([this, &model] { return Similarity(search_, model.layout(), pool_); }),
      biases_(BiasCapacity()) {}

void TableScorer::UseIndex(const Index& index) {
  planner_.emplace(search_, approximate_.emplace(search_, index, pool_), index);
  biases_.emplace(BiasCapacity());
}

template <typename Task>
void TableScorer::EncodeTasks(std::span<const Task> tasks, Consumer consume) const {
  std::vector<ConstRow> rows(tasks.size());
  std::ranges::transform(tasks, rows.begin(), &Task::row);
  Encode(QuestionsOf(tasks), consume, rows);
}

Scorer::Rows TableScorer::Fetch(std::span<const int> entities) const {
  Rows rows;
  rows.of.reserve(entities.size());
  for (const int entity : entities) rows.of.push_back(weights().entities[entity]);
  return rows;
}

std::vector<Ranking> TableScorer::TopK(std::span<const TopKTask> tasks) const {
  std::vector<Ranking> results(tasks.size());
  const auto search_for = [&](std::span<const Query> queries, std::span<const int> indices) {
    Errands<ExactSearch::TopKTask> scans;
    Errands<ApproximateSearch::Task> probes;
    for (size_t i = 0; i < queries.size(); ++i) {
      const auto& [question, filter, k, search, scale, row] = tasks[indices[i]];
      if (filter.only &&
          std::ssize(*filter.only) <= std::max(kFewCandidates, searched_.rows / kScanAdvantage)) {
        std::vector<Match>& matches = results[indices[i]].matches;
        for (const int entity : *filter.only) {
          if (filter.Allows(entity)) matches.push_back({entity, 0});
        }
        search_.Score(queries[i], matches);
        KeepBest(k, matches);
      } else if (const std::optional<Effort> effort =
                     planner_ ? planner_->Plan(question, filter, k, search, scale) : std::nullopt) {
        probes.Add({queries[i], filter, k, *effort}, indices[i]);
      } else {
        scans.Add({queries[i], filter, k}, indices[i]);
      }
    }
    if (!probes.tasks.empty()) {
      std::vector<std::vector<Match>> found = approximate_->TopK(probes.tasks);
      for (size_t i = 0; i < found.size(); ++i) {
        const auto& [query, filter, k, effort] = probes.tasks[i];
        // Lists that were too short must not shorten the answer.
        if (std::ssize(found[i]) < k) scans.Add({query, filter, k}, probes.owners[i]);
        results[probes.owners[i]] = {std::move(found[i]), false};
      }
    }
    std::vector<std::vector<Match>> found = search_.TopK(scans.tasks);
    for (size_t i = 0; i < found.size(); ++i) results[scans.owners[i]] = {std::move(found[i])};
  };
  EncodeTasks(tasks, search_for);
  return results;
}

std::vector<Standing> TableScorer::Rank(std::span<const RankTask> tasks) const {
  std::vector<Standing> results(tasks.size());
  EncodeTasks(tasks, [&](std::span<const Query> queries, std::span<const int> indices) {
    std::vector<ExactSearch::RankTask> scans;
    for (size_t i = 0; i < queries.size(); ++i) {
      const RankTask& task = tasks[indices[i]];
      scans.push_back({queries[i], task.excluded, task.target, task.score});
    }
    const std::vector<Standing> found = search_.Rank(scans);
    for (size_t i = 0; i < found.size(); ++i) results[indices[i]] = found[i];
  });
  return results;
}

void TableScorer::Score(std::span<const ScoreTask> tasks) const {
  EncodeTasks(tasks, [&](std::span<const Query> queries, std::span<const int> indices) {
    for (size_t i = 0; i < queries.size(); ++i)
      search_.Score(queries[i], tasks[indices[i]].matches);
  });
}

std::vector<Match> TableScorer::Nearest(ConstRow row, const Filter& filter, int k) const {
  const Matrix features = Features(Reshape(row, 1));
  return similarity_->Nearest(features.rows() > 0 ? features[0] : row, filter, k);
}

void TableScorer::Warm(const Scorer* earlier) const {
  if (const auto* table = dynamic_cast<const TableScorer*>(earlier))
    similarity_.Follow(table->similarity_);
  // One query prepares a search. A projected model has a bias to work out for each relation.
  const int needed = earlier != nullptr && model().projection() != nullptr ? relations() : 1;
  const Stopwatch clock;
  for (int relation = 0; relation < needed && clock.Seconds() < kMostWarmingSeconds; ++relation) {
    for (const Side side : kSides) TopK({{{{0, relation, side}, {}, kFittedK[0], Search::kAuto}}});
  }
}

// Empty if the rows are searched as they are.
Matrix TableScorer::Features(ConstMatrixView rows) const {
  return model().projection() != nullptr ? model().projection()->Features(rows) : Matrix();
}

size_t TableScorer::BiasCapacity() const {
  const size_t values =
      std::max<size_t>(weights().entities.values().size() / 4, kMinBiasBytes / sizeof(float));
  // An index keeps a second copy of each bias, with gaps.
  return std::max<size_t>(1, values / weights().entities.rows() / (approximate_ ? 3 : 1));
}

void TableScorer::Encode(std::span<const Question> questions, Consumer consume,
                         std::span<const ConstRow> rows) const {
  // In relation order, so that an encoder does a relation's share of the work once.
  std::vector<int> order(questions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int i) { return std::pair(RelationOf(questions[i]), i); });

  const bool projected = model().projection() != nullptr;
  const int width = projected ? searched_.cols : model().layout().query_width;
  Matrix vectors;
  for (std::span<const int> rest = order; !rest.empty();) {
    // A chunk also ends before it holds more biases than the cache would.
    std::vector<Query> queries;
    std::vector<BiasCache::Bias> biases;
    for (const int i : rest.first(std::min<size_t>(rest.size(), kChunk))) {
      const DirectedRelation relation = RelationOf(questions[i]);
      if (projected &&
          (queries.empty() || relation != RelationOf(questions[rest[queries.size() - 1]]))) {
        if (biases.size() == BiasCapacity()) break;
        biases.push_back(biases_->Get(relation, [&] { return ProjectedBias(relation); }));
      }
      queries.emplace_back().bias = projected ? biases.back()->data() : nullptr;
    }
    const std::span<const int> chunk = rest.first(queries.size());
    vectors.Resize(static_cast<int>(chunk.size()), width);
    pool_.ParallelRanges(vectors.rows(), kSlice, [&](int first, int count) {
      EncodeSlice(questions, rows, chunk.subspan(first, count), vectors.view().Rows(first, count),
                  std::span(queries).subspan(first, count));
    });
    consume(queries, chunk);
    rest = rest.subspan(chunk.size());
  }
}

void TableScorer::EncodeSlice(std::span<const Question> questions, std::span<const ConstRow> rows,
                              std::span<const int> indices, MatrixView vectors,
                              std::span<Query> queries) const {
  Matrix anchors(vectors.rows, weights().entities.cols());
  std::vector<Run> runs;
  for (int i = 0; i < vectors.rows; ++i) {
    const Question& question = questions[indices[i]];
    const DirectedRelation relation = RelationOf(question);
    Convert(question.anchor == kUnknown ? rows[indices[i]] : weights().entities[question.anchor],
            anchors[i]);
    ExtendRuns(weights().relations[relation.row], relation.side, runs);
    queries[i].vector = vectors[i];
  }
  const Projection* projection = model().projection();
  if (projection == nullptr) return EncodeRows(anchors.view(), runs, vectors);

  // -‖q - P(e)‖² = 2 Pᵀ(q)·e - ‖P(e)‖² - ‖q‖²
  Matrix encoded(vectors.rows, model().layout().query_width);
  EncodeRows(anchors.view(), runs, encoded.view());
  for (const Run& run : runs) projection->PullBack(run, run.Of(encoded.view()), run.Of(vectors));
  for (int i = 0; i < vectors.rows; ++i) {
    Affine(2, 0, vectors[i]);
    queries[i].offset = -Dot(encoded[i], encoded[i]);
  }
}

Buffer<float> TableScorer::ProjectedBias(DirectedRelation relation) const {
  const ConstMatrixView entities = weights().entities.view();
  const Run run = {.side = relation.side, .relation = weights().relations[relation.row]};
  Buffer<float> bias(entities.rows + kPanelRows, 0.0F);
  pool_.ParallelRanges(entities.rows, 512, [&](int first, int count) {
    Matrix projected(count, model().layout().query_width);
    model().projection()->Project(run, entities.Rows(first, count), projected.view());
    for (int i = 0; i < count; ++i) bias[first + i] = -Dot(projected[i], projected[i]);
  });
  if (approximate_) approximate_->AppendBiases(bias);
  return bias;
}

}  // namespace kgserve
