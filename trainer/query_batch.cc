#include "trainer/query_batch.h"

#include <algorithm>

#include "core/kernels/rows.h"

namespace kgserve {

void QueryBatch::Encode(std::span<Example> examples, const Statistics& statistics, Rng& rng) {
  std::ranges::stable_sort(
      examples, {}, [&](const Example& example) { return learner_.RelationOf(example.question); });
  examples_ = examples;
  anchor_seed_ = rng.Next();
  relation_seed_ = rng.Next();
  const int rows = static_cast<int>(examples.size());
  anchors_.Resize(rows, learner_.entities.cols());
  runs_.clear();
  for (int i = 0; i < rows; ++i) {
    Convert(learner_.entities[examples[i].question.anchor], anchors_[i]);
    Dropout(learner_.settings.entity_dropout, anchor_seed_, i, anchors_[i]);
    const auto [row, side] = learner_.RelationOf(examples[i].question);
    ExtendRuns(learner_.relations[row], backwards_ ? Opposite(side) : side, runs_).d_relation =
        learner_.relations.Gradient(lane_, row);
  }
  if (learner_.settings.relation_dropout > 0) DropRelations();

  pass_.anchors = anchors_.view();
  pass_.runs = runs_;
  pass_.dense = learner_.dense[0];
  pass_.statistics = statistics.fixed;
  pass_.new_statistics = statistics.moving;
  pass_.seed = rng.Next();
  learner_.model.Encode(pass_, queries_.Resize(rows, learner_.model.layout().query_width).view());
  d_queries_.Resize(rows, queries_.cols());
}

void QueryBatch::DropRelations() {
  relations_.Resize(static_cast<int>(runs_.size()), learner_.relations.cols());
  d_relations_.Resize(relations_.rows(), relations_.cols()).Zero();
  for (int i = 0; i < relations_.rows(); ++i) {
    Convert(runs_[i].relation, relations_[i]);
    Dropout(learner_.settings.relation_dropout, relation_seed_, i, relations_[i]);
    runs_[i].relation = relations_[i];
    runs_[i].d_relation = d_relations_[i];
  }
}

void QueryBatch::Backward() {
  d_anchors_.Resize(anchors_.rows(), anchors_.cols()).Zero();
  learner_.model.Backward(pass_, d_queries_.view(),
                          {d_anchors_.view(), learner_.dense.Gradient(lane_, 0)});
  for (int i = 0; i < d_anchors_.rows(); ++i) {
    Dropout(learner_.settings.entity_dropout, anchor_seed_, i, d_anchors_[i]);
    AddScaled(1, d_anchors_[i], learner_.entities.Gradient(lane_, examples_[i].question.anchor));
  }
  for (int i = 0; i < d_relations_.rows(); ++i) {
    const int row = learner_.RelationOf(examples_[runs_[i].first].question).row;
    Dropout(learner_.settings.relation_dropout, relation_seed_, i, d_relations_[i]);
    AddScaled(1, d_relations_[i], learner_.relations.Gradient(lane_, row));
  }
}

}  // namespace kgserve
