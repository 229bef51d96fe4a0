#include "trainer/relation_prediction.h"

#include <algorithm>
#include <cmath>

#include "core/kernels/product.h"
#include "core/kernels/rows.h"

namespace kgserve {

double RelationPrediction::Add(std::span<const Example> examples, const FactIndex& facts,
                               float scale) {
  items_.clear();
  for (const Example& example : examples) {
    const float weight = scale * learner_.settings.relation_prediction * example.weight /
                         static_cast<float>(example.answers);
    for (const int answer : example.AnswersIn(facts))
      items_.push_back({example.question, answer, weight});
  }

  constexpr size_t kBlock = 128;
  d_table_.Resize(learner_.relations.rows(), learner_.relations.cols()).Zero();
  double loss = 0;
  for (size_t first = 0; first < items_.size(); first += kBlock) {
    loss += AddBlock(std::span(items_).subspan(first, std::min(kBlock, items_.size() - first)));
  }
  for (int row = 0; row < d_table_.rows(); ++row)
    AddScaled(1, d_table_[row], learner_.relations.Gradient(lane_, row));
  return loss;
}

double RelationPrediction::AddBlock(std::span<const Item> items) {
  const int rows = static_cast<int>(items.size());
  const ConstMatrixView table = learner_.relations.view();
  relations_.Resize(rows, table.cols).Zero();
  Differentiate(items);  // Each row of d_relations_ is now a g.
  Multiply(d_relations_.view(), table, Transpose::kSecond, scores_.Resize(rows, table.rows).view());

  double loss = 0;
  for (int i = 0; i < rows; ++i) {
    const int truth = learner_.RelationOf(items[i].question).row;
    const float top = Max(scores_[i]);
    const float gap = top - scores_[i][truth];
    const float total = Exponentiate(1, -top, scores_[i]);
    loss += items[i].weight * (std::log(total) + gap);
    Affine(items[i].weight / total, 0, scores_[i]);
    scores_[i][truth] -= items[i].weight;
  }
  MultiplyAdd(scores_.view(), d_relations_.view(), Transpose::kFirst, d_table_.view());

  // By linearity again, the entities' gradients are those of one score, under a mix of relations.
  Multiply(scores_.view(), table, Transpose::kNeither, relations_.view());
  Differentiate(items);
  for (int i = 0; i < rows; ++i) {
    AddScaled(1, d_anchors_[i], learner_.entities.Gradient(lane_, items[i].question.anchor));
    AddScaled(1, d_answers_[i], learner_.entities.Gradient(lane_, items[i].answer));
  }
  return loss;
}

void RelationPrediction::Differentiate(std::span<const Item> items) {
  const int rows = relations_.rows();
  for (Matrix* matrix : {&anchors_, &answers_, &d_anchors_, &d_answers_})
    matrix->Resize(rows, learner_.entities.cols());
  d_relations_.Resize(rows, relations_.cols()).Zero();
  runs_.clear();
  for (int i = 0; i < rows; ++i) {
    Convert(learner_.entities[items[i].question.anchor], anchors_[i]);
    Convert(learner_.entities[items[i].answer], answers_[i]);
    runs_.push_back(
        {i, 1, learner_.RelationOf(items[i].question).side, relations_[i], d_relations_[i]});
  }
  pass_.anchors = anchors_.view();
  pass_.runs = runs_;
  pass_.dense = learner_.dense[0];
  // In a dot product, the query is the answer's gradient and the answer is the query's. Relations
  // of zero add nothing to the dense gradient.
  learner_.model.Encode(pass_, d_answers_.view());
  learner_.model.Backward(pass_, answers_.view(),
                          {d_anchors_.Zero().view(), learner_.dense.Gradient(lane_, 0)});
}

}  // namespace kgserve
