#ifndef KGSERVE_TRAINER_EPOCH_H_
#define KGSERVE_TRAINER_EPOCH_H_

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/random.h"
#include "core/graph/fact_index.h"
#include "core/graph/partition.h"
#include "trainer/settings.h"

namespace kgserve {

// A question and some of its answers, which share one query and one row of scores.
struct Example {
  Question question;
  int first_answer;  // Within FactIndex::Answers(question).
  int answers;
  float weight;             // Of its loss, which is a mean over its answers.
  int negative = kUnknown;  // If set, the only one to train against.

  std::span<const int> AnswersIn(const FactIndex& facts) const {
    return facts.Answers(question).subspan(first_answer, answers);
  }
};

// One pass over the facts, from both sides, in a random order and in batches of even size.
class Epoch {
 public:
  // Examples come in stretches of `stretch` that share a relation and a side. A rank keeps only its
  // `part` of each batch, dealt at random.
  Epoch(const FactIndex& facts, const Settings& settings, int stretch, Rng rng, Part part = {});

  static int64_t StepsFor(const FactIndex& facts, const Settings& settings);
  int64_t steps() const { return steps_; }
  std::span<Example> Batch(int64_t step);

 private:
  std::vector<Example> examples_;
  int64_t steps_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_EPOCH_H_
