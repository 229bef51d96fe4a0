#ifndef KGSERVE_TRAINER_SAMPLE_QUESTIONS_H_
#define KGSERVE_TRAINER_SAMPLE_QUESTIONS_H_

#include <span>
#include <vector>

#include "core/base/random.h"
#include "core/graph/fact_index.h"

namespace kgserve {

// Draws questions such as users ask. Some have known answers, and ask for more. Others are about
// entities that have none yet, but are like those that do; a model answers these quite differently.
class QuestionSampler {
 public:
  // `facts` must outlive the sampler.
  QuestionSampler(std::span<const Triple> facts, int relations, Rng rng);

  // In order of their number of facts, without those that have none.
  const std::vector<int>& relations() const { return relations_; }

  // The question of a random fact of `relation`.
  Question Answered(int relation, Side side);

  // The same, but of an entity that plays some other role that the fact's anchor plays too.
  Question Kindred(int relation, Side side, const FactIndex& known);

 private:
  std::vector<std::vector<Triple>> samples_;  // Of each relation's facts.
  std::vector<int> relations_;
  Rng rng_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_SAMPLE_QUESTIONS_H_
