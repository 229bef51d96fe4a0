#include "core/predict/scorer.h"

#include <algorithm>
#include <array>

#include "core/kernels/rows.h"
#include "core/kernels/score.h"

namespace kgserve {

Filter FilterFor(const Question& question, const FactIndex& known, bool include_known) {
  return {.excluded = include_known ? std::span<const int>() : known.Answers(question),
          .also_excluded = known.HasSelfLoops(question.relation) ? kUnknown : question.anchor};
}

std::vector<int> EntitiesOf(std::span<const Match> matches) {
  std::vector<int> entities(matches.size());
  std::ranges::transform(matches, entities.begin(), &Match::entity);
  return entities;
}

std::vector<float> Scorer::ScoreInReverse(const TopKTask& task,
                                          std::span<const Match> matches) const {
  const auto& [anchor, relation, side] = task.question;
  std::vector<int> entities = EntitiesOf(matches);
  if (anchor != kUnknown) entities.push_back(anchor);
  const Rows rows = Fetch(entities);
  const DirectedRelation back = RelationOf({kUnknown, relation, Opposite(side)});
  Run run = {0, 1, back.side, weights_.relations[back.row]};
  const Matrix answer = CandidatesFor(run, {anchor == kUnknown ? &task.row : &rows.of.back(), 1});

  // A few at a time, which stay in cache.
  constexpr int kBlock = 16;
  Matrix anchors(kBlock, model_.layout().entity_width);
  Matrix queries(kBlock, model_.layout().query_width);
  std::vector<float> scores(matches.size());
  for (int first = 0; first < std::ssize(matches); first += run.count) {
    run.count = std::min(kBlock, static_cast<int>(matches.size()) - first);
    for (int i = 0; i < run.count; ++i) Convert(rows.of[first + i], anchors[i]);
    EncodeRows(run.Of(anchors.view()), {&run, 1}, run.Of(queries.view()));
    ScoreBlock(model_.layout().metric, run.Of(queries.view()), std::array{answer[0].data()},
               Reshape(Row(scores).subspan(first, run.count), run.count));
  }
  return scores;
}

Matrix Scorer::CandidatesFor(const Run& run, std::span<const ConstRow> rows) const {
  Matrix gathered(static_cast<int>(rows.size()), model_.layout().entity_width);
  for (int i = 0; i < gathered.rows(); ++i) Convert(rows[i], gathered[i]);
  if (model_.projection() == nullptr) return gathered;
  Matrix projected(gathered.rows(), model_.layout().query_width);
  model_.projection()->Project(run, gathered.view(), projected.view());
  return projected;
}

DirectedRelation Scorer::RelationOf(const Question& question) const {
  return Direct(question, reciprocal_, weights_.relations.rows());
}

double Scorer::ExactWork() const {
  return Planner::ExactWork(searched_metric(), entities(), model_.layout().entity_width);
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

}  // namespace kgserve
