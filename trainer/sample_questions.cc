#include "trainer/sample_questions.h"

#include <algorithm>

namespace kgserve {

QuestionSampler::QuestionSampler(std::span<const Triple> facts, int relations, Rng rng)
    : samples_(relations), rng_(rng) {
  constexpr int64_t kReservoir = 4096;
  std::vector<int64_t> counts(relations);
  for (const Triple& fact : facts) {
    const int64_t seen = ++counts[fact.relation];
    if (seen == 1) relations_.push_back(fact.relation);
    if (seen <= kReservoir) {
      samples_[fact.relation].push_back(fact);
    } else if (const int64_t place = rng_.Below(seen); place < kReservoir) {
      samples_[fact.relation][place] = fact;
    }
  }
  std::ranges::sort(relations_, {}, [&](int r) { return std::pair(-counts[r], r); });
}

Question QuestionSampler::Answered(int relation, Side side) {
  const std::vector<Triple>& facts = samples_[relation];
  return QuestionOf(facts[rng_.Below(std::ssize(facts))], side);
}

Question QuestionSampler::Kindred(int relation, Side side, const FactIndex& known) {
  Question question = Answered(relation, side);
  Question role = question;
  int64_t roles = 0;
  for (const Side end : kSides) {
    known.ForEachQuestionOf(question.anchor, end, [&](const Question& other, auto /*answers*/) {
      if (other != question && !samples_[other.relation].empty() && rng_.Below(++roles) == 0)
        role = other;
    });
  }
  question.anchor = Answered(role.relation, role.side).anchor;
  return question;
}

}  // namespace kgserve
