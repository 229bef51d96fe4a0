#include "trainer/lane.h"

#include <algorithm>
#include <cmath>

#include "core/kernels/rows.h"
#include "core/kernels/score.h"
#include "trainer/loss.h"

namespace kgserve {

double Lane::Process(Work work) {
  batch_.Encode(work.examples, work.statistics, work.rng);

  // A projected candidate serves only its own relation, so then a block ends with its run.
  const int rows = batch_.queries().rows;
  double loss = 0;
  auto run = batch_.runs().begin();
  for (int first = 0, count = 0; first < rows; first += count) {
    while (run->end() <= first) ++run;
    const int end = learner_.model.projection() != nullptr ? run->end() : rows;
    count = std::min(negatives_.block_rows(), end - first);
    loss += Contrast(first, count, *run, work);
  }
  loss += Penalize(work);
  batch_.Backward();

  if (learner_.settings.relation_prediction > 0)
    loss += relation_prediction_.Add(work.examples, work.facts, work.scale);
  return loss;
}

// Answers are scored pair by pair and in f32, whatever the negatives do. A well-fitted answer's
// gradient is a small difference of large terms, which bf16 would drown.
double Lane::Contrast(int first, int count, const Run& run, Work& work) {
  const std::span<Example> examples = work.examples.subspan(first, count);
  answers_.clear();
  answer_starts_ = {0};
  for (const Example& example : examples) {
    std::ranges::copy(example.AnswersIn(work.facts), std::back_inserter(answers_));
    const auto near = std::ssize(answers_);
    DrawNear(example, work.facts, learner_.settings.near_negatives, work.rng, answers_);
    // Like its sample, a rank's neighbours are from its own part, and corrected for that.
    const auto away = [&](int entity) {
      return entity != example.question.anchor && !learner_.entities.Owns(entity);
    };
    answers_.erase(std::remove_if(answers_.begin() + near, answers_.end(), away), answers_.end());
    answer_starts_.push_back(static_cast<int>(answers_.size()));
  }
  answer_rows_.Gather(answers_, run, work.rng);
  answer_scores_.assign(answers_.size(), 0);

  const Metric metric = learner_.model.layout().metric;
  const Block block = {id_,
                       work.first + first,
                       run,
                       examples,
                       batch_.queries().Rows(first, count),
                       batch_.d_queries().Rows(first, count),
                       work.rng};
  const auto part = [&](auto all, int i) {
    return all.subspan(answer_starts_[i], answer_starts_[i + 1] - answer_starts_[i]);
  };
  double loss = 0;
  negatives_.Contrast(block, [&](int i, const Sample& sample, Row scores) {
    if (work.objective) {
      loss +=
          work.objective(examples[i], examples[i].weight * work.scale, sample, scores, work.rng);
      return;
    }
    const Row answer_scores = part(Row(answer_scores_), i);
    ScoreBlock(metric, block.queries.Rows(i, 1), part(answer_rows_.rows(), i),
               Reshape(answer_scores, 1));
    loss +=
        Differentiate(examples[i], work, part(std::span(answers_), i).subspan(examples[i].answers),
                      answer_scores, sample, scores);
  });
  for (int i = 0; i < count; ++i) {
    ScoreBlockBackward(metric, block.queries.Rows(i, 1), part(answer_rows_.rows(), i),
                       Reshape(part(Row(answer_scores_), i), 1), block.d_queries.Rows(i, 1),
                       part(answer_rows_.gradients(), i));
  }
  answer_rows_.Backward();
  return loss;
}

double Lane::Differentiate(const Example& example, const Work& work, std::span<const int> near,
                           Row answer_scores, const Sample& sample, Row scores) {
  const Settings& settings = learner_.settings;
  if (!sample.corrections.empty()) AddScaled(1, sample.corrections, scores);
  for (size_t i = 0; i < near.size(); ++i) {
    if (near[i] != example.question.anchor)
      answer_scores[example.answers + i] += std::log(static_cast<float>(learner_.entities.ranks()));
  }

  // 1vsAll labels the question's other answers false by definition, and a sampled softmax estimates
  // 1vsAll. Anywhere else they would be false negatives.
  const bool others_count =
      settings.sampled() ? settings.loss == Loss::kCrossEntropy
                         : settings.candidates == Candidates::kOneVsAll && settings.FitsLabels();
  masked_.clear();
  sample.Locate(others_count ? example.AnswersIn(work.facts) : work.known.Answers(example.question),
                masked_);
  if (!near.empty()) {
    sample.Locate(near, masked_);
    std::ranges::sort(masked_);
  }

  // The last scores stand in for the masked ones, so the loss gets a shorter row with no holes.
  size_t size = scores.size();
  for (auto hole = masked_.rbegin(); hole != masked_.rend(); ++hole) scores[*hole] = scores[--size];
  const double loss =
      DifferentiateLoss(settings, example.weight * work.scale, answer_scores.first(example.answers),
                        scores.first(size), answer_scores.last(near.size()));
  for (const int hole : masked_) {
    scores[size++] = scores[hole];
    scores[hole] = 0;
  }
  return loss;
}

// Rows are only counted here; their tables work out the penalty.
double Lane::Penalize(Work& work) {
  const Settings& settings = learner_.settings;
  if (settings.penalty == Penalty::kNone || settings.penalty_weighting == PenaltyWeighting::kPlain)
    return 0;
  for (const Example& example : work.examples) {
    const float weight = example.weight * work.scale;
    learner_.entities.Penalize(id_, example.question.anchor, weight);
    learner_.relations.Penalize(id_, learner_.RelationOf(example.question).row, weight);
    for (const int answer : example.AnswersIn(work.facts)) {
      learner_.entities.Penalize(id_, answer, weight / static_cast<float>(example.answers));
    }
  }
  if (settings.penalty != Penalty::kDura) return 0;
  return dura_.Add(work.examples, work.facts, work.scale, batch_, work.rng);
}

}  // namespace kgserve
