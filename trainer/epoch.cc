#include "trainer/epoch.h"

#include <algorithm>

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

}  // namespace

Epoch::Epoch(const FactIndex& facts, const Settings& settings, int stretch, Rng rng) {
  for (const Side side : kSides) {
    facts.ForEachQuestion(side, [&](const Question& question, std::span<const int> answers) {
      const int total = static_cast<int>(answers.size());
      for (int first = 0; first < total; first += settings.group) {
        const int count = std::min(settings.group, total - first);
        examples_.push_back({question, first, count, static_cast<float>(count)});
      }
    });
  }
  rng.Shuffle(examples_);
  if (stretch > 1) examples_ = InStretches(examples_, facts.relations(), stretch, rng);
  steps_ = DivideRoundingUp<int64_t>(std::ssize(examples_), settings.batch_size);
}

std::span<const Example> Epoch::Batch(int64_t step) const {
  const auto start = [&](int64_t i) {
    return examples_.begin() + std::ssize(examples_) * i / steps_;
  };
  return {start(step), start(step + 1)};
}

}  // namespace kgserve
