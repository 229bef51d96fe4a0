#include "trainer/lane.h"

#include <algorithm>

#include "core/kernels/rows.h"
#include "core/kernels/score.h"
#include "trainer/loss.h"

namespace kgserve {
namespace {

std::span<const int> AnswersOf(const Example& example, const FactIndex& facts) {
  return facts.Answers(example.question).subspan(example.first_answer, example.answers);
}

}  // namespace

Lane::Lane(int id, const Model& model, const Settings& settings, Tables& tables,
           Negatives& negatives)
    : id_(id),
      model_(model),
      settings_(settings),
      tables_(tables),
      negatives_(negatives),
      answer_rows_(model, tables.entities, id) {}

double Lane::Process(Work work) {
  Gather(work.examples);
  const int rows = anchors_.rows();
  pass_.anchors = anchors_.view();
  pass_.runs = runs_;
  pass_.dense = tables_.dense[0];
  pass_.new_statistics = work.new_statistics;
  pass_.rng = &work.rng;
  model_.Encode(pass_, queries_.Resize(rows, model_.layout().query_width).view());

  // A projected candidate serves only its own relation, so then a block ends with its run.
  d_queries_.Resize(rows, queries_.cols());
  double loss = 0;
  auto run = runs_.begin();
  for (int first = 0, count = 0; first < rows; first += count) {
    while (run->end() <= first) ++run;
    const int end = model_.projection() != nullptr ? run->end() : rows;
    count = std::min(negatives_.block_rows(), end - first);
    loss += Contrast(first, count, *run, work);
  }

  d_anchors_.Resize(rows, anchors_.cols()).Zero();
  model_.Backward(pass_, d_queries_.view(), {d_anchors_.view(), tables_.dense.Gradient(id_, 0)});
  for (int i = 0; i < rows; ++i) {
    const Example& example = examples_[i];
    AddScaled(1, d_anchors_[i], tables_.entities.Gradient(id_, example.question.anchor));
    tables_.entities.Penalize(id_, example.question.anchor, example.weight * work.scale);
    tables_.relations.Penalize(id_, RelationOf(example).row, example.weight * work.scale);
  }
  return loss;
}

DirectedRelation Lane::RelationOf(const Example& example) const {
  return Direct(example.question, settings_.spec.reciprocal, tables_.relations.rows());
}

void Lane::Gather(std::span<const Example> examples) {
  examples_.assign(examples.begin(), examples.end());
  std::ranges::stable_sort(examples_, {},
                           [&](const Example& example) { return RelationOf(example); });
  anchors_.Resize(static_cast<int>(examples.size()), tables_.entities.cols());
  runs_.clear();
  for (int i = 0; i < anchors_.rows(); ++i) {
    Convert(tables_.entities[examples_[i].question.anchor], anchors_[i]);
    const auto [row, side] = RelationOf(examples_[i]);
    ExtendRuns(tables_.relations[row], side, runs_).d_relation =
        tables_.relations.Gradient(id_, row);
  }
}

// Answers are scored pair by pair and in f32, whatever the negatives do. A well-fitted answer's
// gradient is a small difference of large terms, which bf16 would drown.
double Lane::Contrast(int first, int count, const Run& run, Work& work) {
  const std::span<const Example> examples = std::span(examples_).subspan(first, count);
  answers_.clear();
  answer_starts_.clear();
  for (const Example& example : examples) {
    answer_starts_.push_back(static_cast<int>(answers_.size()));
    for (const int answer : AnswersOf(example, work.facts)) {
      answers_.push_back(answer);
      tables_.entities.Penalize(id_, answer,
                                example.weight * work.scale / static_cast<float>(example.answers));
    }
  }
  answer_rows_.Gather(answers_, run);
  answer_scores_.resize(answers_.size());

  const Metric metric = model_.layout().metric;
  const Block block = {id_,
                       work.first + first,
                       run,
                       queries_.view().Rows(first, count),
                       d_queries_.view().Rows(first, count),
                       work.rng};
  const auto part = [&](auto all, int i) {
    return all.subspan(answer_starts_[i], examples[i].answers);
  };
  double loss = 0;
  negatives_.Contrast(block, [&](int i, const Sample& sample, Row scores) {
    const Row answer_scores = part(Row(answer_scores_), i);
    ScoreBlock(metric, block.queries.Rows(i, 1), part(answer_rows_.rows(), i),
               Reshape(answer_scores, 1));
    loss += Differentiate(examples[i], work, answer_scores, sample, scores);
  });
  for (int i = 0; i < count; ++i) {
    ScoreBlockBackward(metric, block.queries.Rows(i, 1), part(answer_rows_.rows(), i),
                       Reshape(part(Row(answer_scores_), i), 1), block.d_queries.Rows(i, 1),
                       part(answer_rows_.gradients(), i));
  }
  answer_rows_.Backward();
  return loss;
}

double Lane::Differentiate(const Example& example, const Work& work, Row answer_scores,
                           const Sample& sample, Row scores) {
  if (!sample.corrections.empty()) AddScaled(1, sample.corrections, scores);

  // A softmax shares its mass among all true answers, so it must see the question's other ones.
  // To any other loss they would be false negatives.
  masked_.clear();
  sample.Locate(settings_.loss == Loss::kCrossEntropy ? AnswersOf(example, work.facts)
                                                      : work.facts.Answers(example.question),
                masked_);

  // The last scores stand in for the masked ones, so the loss gets a shorter row with no holes.
  size_t size = scores.size();
  for (auto hole = masked_.rbegin(); hole != masked_.rend(); ++hole) scores[*hole] = scores[--size];
  const double loss =
      DifferentiateLoss(settings_, example.weight * work.scale, answer_scores, scores.first(size));
  for (const int hole : masked_) {
    scores[size++] = scores[hole];
    scores[hole] = 0;
  }
  return loss;
}

}  // namespace kgserve
