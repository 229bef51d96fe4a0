#ifndef KGSERVE_TRAINER_RANKER_FIT_H_
#define KGSERVE_TRAINER_RANKER_FIT_H_

#include <span>
#include <vector>

#include "core/base/thread_pool.h"
#include "core/predict/pool.h"

namespace kgserve {

// A pool, and which of its matches are true.
struct LabelledPool {
  struct Answer {
    int place;            // Among the matches.
    bool teaches = true;  // If not, it is neither an answer nor a rival.
  };

  Pool pool;
  std::vector<Answer> answers;
};

// Standardises the pools' features, and returns how.
Matrix StandardizeAll(std::span<LabelledPool> pools);

// Minimises the softmax loss of each answer among the pool's other candidates. Each way's linear
// weights are shrunk toward shared ones. There is at least one pool. The
// result has no scaling, and does not depend on the number of threads.
RankerWeights FitRanker(std::vector<const LabelledPool*> pools, int ways, ThreadPool& threads);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_RANKER_FIT_H_
