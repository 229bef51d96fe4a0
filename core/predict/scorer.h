#ifndef KGSERVE_CORE_PREDICT_SCORER_H_
#define KGSERVE_CORE_PREDICT_SCORER_H_

#include <optional>
#include <span>
#include <vector>

#include "core/graph/fact_index.h"
#include "core/models/model.h"
#include "core/search/planner.h"

namespace kgserve {

struct Ranking {
  std::vector<Match> matches;  // Best first.
  bool exact = true;
};

// The filter of a served query. The anchor may be an answer only if the relation has self-loops.
Filter FilterFor(const Question& question, const FactIndex& known, bool include_known);

std::vector<int> EntitiesOf(std::span<const Match> matches);

template <typename Task>
std::vector<Question> QuestionsOf(std::span<const Task> tasks) {
  std::vector<Question> questions;
  questions.reserve(tasks.size());
  for (const Task& task : tasks) questions.push_back(task.question);
  return questions;
}

// Answers questions about ids by joining a model's encoder to its entity table, wherever that is.
// Both the server and the evaluator go through it, so what is measured is what is served.
// Thread-safe.
class Scorer {
 public:
  // In each task, `row` is that of an anchor that is kUnknown.
  struct TopKTask {
    Question question;
    Filter filter;
    int k;
    Search search = Search::kExact;
    float effort = 1;  // Multiplies the index's fitted effort.
    ConstRow row = {};
  };
  struct RankTask {
    Question question;
    std::span<const int> excluded;  // In increasing order.
    int target;
    ConstRow row = {};
    std::optional<float> score = {};  // The target's. With it, the target may be kUnknown.
  };
  struct ScoreTask {
    Question question;
    std::span<Match> matches;
    ConstRow row = {};
  };
  struct Rows {
    std::vector<ConstRow> of;
    Matrix copies = {};  // Unless they are the table's own.
  };

  virtual ~Scorer() = default;

  const Model& model() const { return model_; }
  // Only Fetch is sure to have the entities' rows.
  const Weights& weights() const { return weights_; }
  virtual int entities() const = 0;
  int relations() const { return weights_.relations.rows() / (reciprocal_ ? 2 : 1); }

  // Each returns one result for each input, in order.
  virtual Rows Fetch(std::span<const int> entities) const = 0;
  virtual std::vector<Ranking> TopK(std::span<const TopKTask> tasks) const = 0;
  virtual std::vector<Standing> Rank(std::span<const RankTask> tasks) const = 0;
  // Fills in the score of each match, as an answer to its task's question.
  virtual void Score(std::span<const ScoreTask> tasks) const = 0;
  // The entities most like one with this row, as Similarity compares them.
  virtual std::vector<Match> Nearest(ConstRow row, const Filter& filter, int k) const = 0;

  // Does now what would slow the first calls. `earlier` is the scorer that this one replaces, if
  // any: what its callers needed, this one's will too.
  virtual void Warm(const Scorer* /*earlier*/) const {}

  // For each match, the score of the task's anchor when the question is asked the other way.
  std::vector<float> ScoreInReverse(const TopKTask& task, std::span<const Match> matches) const;
  // Some entities as the model's metric takes them, which for most models is as they are.
  Matrix CandidatesFor(const Run& run, std::span<const ConstRow> rows) const;
  DirectedRelation RelationOf(const Question& question) const;
  // Of one exact search, in the Planner's unit.
  double ExactWork() const;

 protected:
  // The arguments must outlive the scorer, unchanged.
  Scorer(const Model& model, bool reciprocal, const Weights& weights)
      : model_(model), reciprocal_(reciprocal), weights_(weights) {}

  Metric searched_metric() const {
    return model_.projection() != nullptr ? Metric::kDot : model_.layout().metric;
  }
  void EncodeRows(ConstMatrixView anchors, std::span<const Run> runs, MatrixView queries) const;

 private:
  const Model& model_;
  const bool reciprocal_;
  const Weights& weights_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_SCORER_H_
