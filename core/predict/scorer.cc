#include "core/predict/scorer.h"

#include <algorithm>
#include <numeric>

#include "core/kernels/rows.h"
#include "core/kernels/score.h"

namespace kgserve {
namespace {

// Questions are encoded and searched a chunk at a time, which bounds the memory of a call. A
// thread encodes a slice of a chunk.
constexpr int kChunk = 3072;
constexpr int kSlice = 64;

// A scan of the whole table costs as much as scoring one in this many of its rows in f32.
constexpr int kScanAdvantage = 32;
constexpr int kFewCandidates = 16;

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

Filter FilterFor(const Question& question, const FactIndex& known, bool include_known) {
  return {.excluded = include_known ? std::span<const int>() : known.Answers(question),
          .also_excluded = known.HasSelfLoops(question.relation) ? kUnknown : question.anchor};
}

Scorer::Scorer(const Model& model, bool reciprocal, const Weights& weights, ThreadPool& pool)
    : model_(model),
      reciprocal_(reciprocal),
      weights_(weights),
      pool_(pool),
      features_(model.projection() != nullptr
                    ? model.projection()->Features(weights.entities.view())
                    : Matrix()),
      searched_((features_.rows() > 0 ? features_ : weights.entities).view()),
      search_(model.projection() != nullptr ? Metric::kDot : model.layout().metric, searched_,
              pool),
      biases_(BiasCapacity()) {}

void Scorer::UseIndex(const Index& index) {
  planner_.emplace(search_, approximate_.emplace(search_, index, pool_), index);
  biases_.emplace(BiasCapacity());
}

std::vector<Ranking> Scorer::TopK(std::span<const TopKTask> tasks) const {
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
  std::vector<ConstRow> rows;
  for (const TopKTask& task : tasks) rows.push_back(task.row);
  Encode(QuestionsOf(tasks), search_for, rows);
  return results;
}

void Scorer::Score(const TopKTask& task, std::span<Match> matches) const {
  Encode({&task.question, 1},
         [&](std::span<const Query> queries, std::span<const int>) {
           search_.Score(queries[0], matches);
         },
         {&task.row, 1});
}

std::vector<float> Scorer::ScoreInReverse(const TopKTask& task,
                                          std::span<const Match> matches) const {
  const auto& [anchor, relation, side] = task.question;
  const DirectedRelation back = RelationOf({kUnknown, relation, Opposite(side)});
  Run run = {0, 1, back.side, weights_.relations[back.row]};
  Matrix own(1, weights_.entities.cols());
  Convert(anchor == kUnknown ? task.row : weights_.entities[anchor], own[0]);
  const Matrix answer = CandidatesFor(run, std::move(own));

  // A few at a time, which stay in cache.
  constexpr int kBlock = 16;
  Matrix anchors(kBlock, weights_.entities.cols());
  Matrix queries(kBlock, model_.layout().query_width);
  std::vector<float> scores(matches.size());
  for (int first = 0; first < std::ssize(matches); first += run.count) {
    run.count = std::min(kBlock, static_cast<int>(matches.size()) - first);
    for (int i = 0; i < run.count; ++i)
      Convert(weights_.entities[matches[first + i].entity], anchors[i]);
    EncodeRows(run.Of(anchors.view()), {&run, 1}, run.Of(queries.view()));
    ScoreBlock(model_.layout().metric, run.Of(queries.view()), std::array{answer[0].data()},
               Reshape(Row(scores).subspan(first, run.count), run.count));
  }
  return scores;
}

Matrix Scorer::CandidatesFor(const Run& run, std::span<const int> entities) const {
  Matrix rows(static_cast<int>(entities.size()), weights_.entities.cols());
  for (int i = 0; i < rows.rows(); ++i) Convert(weights_.entities[entities[i]], rows[i]);
  return CandidatesFor(run, std::move(rows));
}

Matrix Scorer::CandidatesFor(const Run& run, Matrix rows) const {
  if (model_.projection() == nullptr) return rows;
  Matrix projected(rows.rows(), model_.layout().query_width);
  model_.projection()->Project(run, rows.view(), projected.view());
  return projected;
}

void Scorer::EncodeRows(ConstMatrixView anchors, std::span<const Run> runs,
                        MatrixView queries) const {
  thread_local Pass pass;  // Keeps its tape's memory from call to call.
  pass.anchors = anchors;
  pass.runs = runs;
  pass.dense = weights_.dense[0];
  pass.statistics = weights_.statistics[0];
  model_.Encode(pass, queries);
}

std::vector<Standing> Scorer::Rank(std::span<const RankTask> tasks) const {
  std::vector<Standing> results(tasks.size());
  Encode(QuestionsOf(tasks), [&](std::span<const Query> queries, std::span<const int> indices) {
    std::vector<ExactSearch::RankTask> scans;
    for (size_t i = 0; i < queries.size(); ++i) {
      scans.push_back({queries[i], tasks[indices[i]].excluded, tasks[indices[i]].target});
    }
    const std::vector<Standing> found = search_.Rank(scans);
    for (size_t i = 0; i < found.size(); ++i) results[indices[i]] = found[i];
  });
  return results;
}

DirectedRelation Scorer::RelationOf(const Question& question) const {
  return Direct(question, reciprocal_, weights_.relations.rows());
}

size_t Scorer::BiasCapacity() const {
  const size_t values =
      std::max<size_t>(weights_.entities.values().size() / 4, kMinBiasBytes / sizeof(float));
  // An index keeps a second copy of each bias, with gaps.
  return std::max<size_t>(1, values / weights_.entities.rows() / (approximate_ ? 3 : 1));
}

void Scorer::Encode(std::span<const Question> questions, Consumer consume,
                    std::span<const ConstRow> rows) const {
  // In relation order, so that an encoder does a relation's share of the work once.
  std::vector<int> order(questions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int i) { return std::pair(RelationOf(questions[i]), i); });

  const bool projected = model_.projection() != nullptr;
  const int width = projected ? searched_.cols : model_.layout().query_width;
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

void Scorer::EncodeSlice(std::span<const Question> questions, std::span<const ConstRow> rows,
                         std::span<const int> indices, MatrixView vectors,
                         std::span<Query> queries) const {
  Matrix anchors(vectors.rows, weights_.entities.cols());
  std::vector<Run> runs;
  for (int i = 0; i < vectors.rows; ++i) {
    const Question& question = questions[indices[i]];
    const DirectedRelation relation = RelationOf(question);
    Convert(question.anchor == kUnknown ? rows[indices[i]] : weights_.entities[question.anchor],
            anchors[i]);
    ExtendRuns(weights_.relations[relation.row], relation.side, runs);
    queries[i].vector = vectors[i];
  }
  const Projection* projection = model_.projection();
  if (projection == nullptr) return EncodeRows(anchors.view(), runs, vectors);

  // -‖q - P(e)‖² = 2 Pᵀ(q)·e - ‖P(e)‖² - ‖q‖²
  Matrix encoded(vectors.rows, model_.layout().query_width);
  EncodeRows(anchors.view(), runs, encoded.view());
  for (const Run& run : runs) projection->PullBack(run, run.Of(encoded.view()), run.Of(vectors));
  for (int i = 0; i < vectors.rows; ++i) {
    Affine(2, 0, vectors[i]);
    queries[i].offset = -Dot(encoded[i], encoded[i]);
  }
}

Buffer<float> Scorer::ProjectedBias(DirectedRelation relation) const {
  const ConstMatrixView entities = weights_.entities.view();
  const Run run = {.side = relation.side, .relation = weights_.relations[relation.row]};
  Buffer<float> bias(entities.rows + kPanelRows, 0.0F);
  pool_.ParallelRanges(entities.rows, 512, [&](int first, int count) {
    Matrix projected(count, model_.layout().query_width);
    model_.projection()->Project(run, entities.Rows(first, count), projected.view());
    for (int i = 0; i < count; ++i) bias[first + i] = -Dot(projected[i], projected[i]);
  });
  if (approximate_) approximate_->AppendBiases(bias);
  return bias;
}

}  // namespace kgserve
