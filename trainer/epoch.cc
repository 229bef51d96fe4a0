#include "trainer/epoch.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace kgserve {
namespace {

std::vector<Example> InStretches(const std::vector<Example>& shuffled, int relations,
                                 size_t stretch, Rng& rng) {
  std::vector<std::vector<Example>> by_relation(2 * static_cast<size_t>(relations));
  for (const Example& example : shuffled) {
    const auto [anchor, relation, side] = example.question;
    by_relation[2 * relation + static_cast<int>(side)].push_back(example);
  }
  std::vector<std::span<const Example>> stretches;
  for (const std::span<const Example> examples : by_relation) {
    for (size_t first = 0; first < examples.size(); first += stretch) {
      stretches.push_back(examples.subspan(first, std::min(stretch, examples.size() - first)));
    }
  }
  rng.Shuffle(stretches);
  std::vector<Example> ordered;
  ordered.reserve(shuffled.size());
  for (const auto examples : stretches)
    ordered.insert(ordered.end(), examples.begin(), examples.end());
  return ordered;
}

// Bernoulli sampling (Wang et al., 2014) corrupts the side that is less likely to give a true fact
// by accident. Here both sides are always trained, and weighted by that chance, times two.
std::vector<std::array<float, 2>> BernoulliWeights(const FactIndex& facts) {
  std::vector<std::array<float, 2>> weights(facts.relations());
  for (const Side side : kSides) {
    facts.ForEachQuestion(side, [&](const Question& question, auto) {
      ++weights[question.relation][static_cast<int>(side)];
    });
  }
  // A side with more distinct questions has fewer answers to each.
  for (auto& [tail, head] : weights) {
    tail = 2 * tail / std::max(1.0F, tail + head);
    head = 2 - tail;
  }
  return weights;
}

// The sum over the example's triples of 1 / √(facts with its head and relation, plus facts with its
// relation and tail), with each count starting from 3 (Sun et al., 2019).
float SubsamplingWeight(const Example& example, const FactIndex& facts) {
  const auto [anchor, relation, side] = example.question;
  const size_t here = facts.Answers(example.question).size();
  float weight = 0;
  for (const int answer : example.AnswersIn(facts)) {
    weight += 1 / std::sqrt(static_cast<float>(
                      here + facts.Answers({answer, relation, Opposite(side)}).size() + 6));
  }
  return weight;
}

int GroupSize(const Settings& settings, std::span<const int> answers) {
  return settings.candidates == Candidates::kKVsAll ? static_cast<int>(answers.size())
                                                    : settings.group;
}

}  // namespace

int64_t Epoch::StepsFor(const FactIndex& facts, const Settings& settings) {
  int64_t examples = 0;
  for (const Side side : kSides) {
    facts.ForEachQuestion(side, [&](const Question&, std::span<const int> answers) {
      examples += DivideRoundingUp<int64_t>(std::ssize(answers), GroupSize(settings, answers));
    });
  }
  return DivideRoundingUp(examples, settings.batch_size);
}

Epoch::Epoch(const FactIndex& facts, const Settings& settings, int stretch, Rng rng, Part part) {
  const bool by_question = settings.candidates == Candidates::kKVsAll;
  const bool bernoulli =
      settings.Samples(Sampling::kBernoulli) || settings.Samples(Sampling::kKbgan);
  const auto side_weights =
      bernoulli ? BernoulliWeights(facts) : std::vector<std::array<float, 2>>();
  int64_t dealt = 0;
  int64_t turn = 0;
  for (const Side side : kSides) {
    facts.ForEachQuestion(side, [&](const Question& question, std::span<const int> answers) {
      const int total = static_cast<int>(answers.size());
      const int group = GroupSize(settings, answers);
      for (int first = 0; first < total; first += group) {
        if (part.count > 1 && dealt % part.count == 0) turn = rng.Below(part.count);
        if ((dealt++ + turn) % part.count != part.index) continue;
        const int count = std::min(group, total - first);
        Example example = {question, first, count, static_cast<float>(count)};
        if (settings.subsampling) example.weight = SubsamplingWeight(example, facts);
        if (bernoulli) example.weight *= side_weights[question.relation][static_cast<int>(side)];
        if (by_question) example.weight /= static_cast<float>(count);
        examples_.push_back(example);
      }
    });
  }
  rng.Shuffle(examples_);
  if (stretch > 1) examples_ = InStretches(examples_, facts.relations(), stretch, rng);
  steps_ = DivideRoundingUp(dealt, settings.batch_size);
}

std::span<Example> Epoch::Batch(int64_t step) {
  const auto start = [&](int64_t i) {
    return examples_.begin() + std::ssize(examples_) * i / steps_;
  };
  return {start(step), start(step + 1)};
}

}  // namespace kgserve
