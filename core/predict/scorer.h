#ifndef KGSERVE_CORE_PREDICT_SCORER_H_
#define KGSERVE_CORE_PREDICT_SCORER_H_

#include <optional>
#include <span>
#include <vector>

#include "core/base/thread_pool.h"
#include "core/graph/fact_index.h"
#include "core/models/model.h"
#include "core/predict/bias_cache.h"
#include "core/search/planner.h"

namespace kgserve {

struct Ranking {
  std::vector<Match> matches;  // Best first.
  bool exact = true;
};

// The filter of a served query. The anchor may be an answer only if the relation has self-loops.
Filter FilterFor(const Question& question, const FactIndex& known, bool include_known);

template <typename Task>
std::vector<Question> QuestionsOf(std::span<const Task> tasks) {
  std::vector<Question> questions;
  questions.reserve(tasks.size());
  for (const Task& task : tasks) questions.push_back(task.question);
  return questions;
}

// Answers questions about ids by joining a model's encoder to a search of its entity table. Both
// the server and the evaluator go through it, so what is measured is what is served. Thread-safe.
class Scorer {
 public:
  struct TopKTask {
    Question question;
    Filter filter;
    int k;
    Search search = Search::kExact;
    float effort = 1;   // Multiplies the index's fitted effort.
    ConstRow row = {};  // Of an anchor that is kUnknown.
  };
  struct RankTask {
    Question question;
    std::span<const int> excluded;  // In increasing order.
    int target;
  };

  // The arguments must outlive the scorer, unchanged.
  Scorer(const Model& model, bool reciprocal, const Weights& weights, ThreadPool& pool);

  // Not thread-safe. `index` must outlive the scorer, and only its efforts and findings may change.
  void UseIndex(const Index& index);

  const Model& model() const { return model_; }
  const Weights& weights() const { return weights_; }
  const ExactSearch& exact() const { return search_; }
  // These two need an index.
  const ApproximateSearch& approximate() const { return *approximate_; }
  const Planner& planner() const { return *planner_; }

  // Each returns one result for each input, in order.
  std::vector<Ranking> TopK(std::span<const TopKTask> tasks) const;
  std::vector<Standing> Rank(std::span<const RankTask> tasks) const;

  // Fills in the score of each match, as an answer to the task's question.
  void Score(const TopKTask& task, std::span<Match> matches) const;
  // For each match, the score of the task's anchor when the question is asked the other way.
  std::vector<float> ScoreInReverse(const TopKTask& task, std::span<const Match> matches) const;

  // Takes some of the queries, and for each the index of the question that it encodes.
  using Consumer = absl::FunctionRef<void(std::span<const Query>, std::span<const int>)>;
  // Shows `consume` each question's query once. `rows` has that of each anchor that is kUnknown.
  void Encode(std::span<const Question> questions, Consumer consume,
              std::span<const ConstRow> rows = {}) const;

  DirectedRelation RelationOf(const Question& question) const;
  // Some entities as the model's metric takes them, which for most models is as they are.
  Matrix CandidatesFor(const Run& run, std::span<const int> entities) const;

 private:
  Matrix CandidatesFor(const Run& run, Matrix rows) const;
  void EncodeRows(ConstMatrixView anchors, std::span<const Run> runs, MatrixView queries) const;
  size_t BiasCapacity() const;
  void EncodeSlice(std::span<const Question> questions, std::span<const ConstRow> rows,
                   std::span<const int> indices, MatrixView vectors,
                   std::span<Query> queries) const;
  Buffer<float> ProjectedBias(DirectedRelation relation) const;

  const Model& model_;
  const bool reciprocal_;
  const Weights& weights_;
  ThreadPool& pool_;
  const Matrix features_;  // Of a projection that has them.
  const ConstMatrixView searched_;
  const ExactSearch search_;
  std::optional<ApproximateSearch> approximate_;
  std::optional<Planner> planner_;
  mutable std::optional<BiasCache> biases_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_SCORER_H_
