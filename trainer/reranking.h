#ifndef KGSERVE_TRAINER_RERANKING_H_
#define KGSERVE_TRAINER_RERANKING_H_

#include <string>

#include "core/predict/pool.h"
#include "core/store/model_file.h"
#include "trainer/calibrate.h"
#include "trainer/evaluate.h"
#include "trainer/json.h"

namespace kgserve {

struct FittedEvidence {
  // Moves the findings into a model, and its figures into `metrics`. Returns a line about them.
  std::string MoveInto(ModelFile& file, Json& metrics) &&;

  Evidence evidence;
  Matrix confidence = {};
  // On the validation questions that the ranker was not fitted on. Of no answers if none was tried.
  int64_t answers = 0;
  double plain_mrr = 0;
  double reranked_mrr = 0;
};

// Mines rules from the training facts, and fits a ranker on most of the held-out ones. It is kept
// only if it clearly beats the embedding on the rest.
FittedEvidence FitEvidence(const Scorer& scorer, const CalibrationData& data, ThreadPool& threads);

// The ranks in the lists that a server with the facts of `book` would give, re-ranked unless
// `ranker` is null. Unlike the papers, it leaves out the anchor. `truth` serves only to leave other
// true answers out of the count.
Ranks ServedRanks(const Scorer& scorer, const RuleBook& book, const RankerWeights* ranker,
                  std::span<const Triple> triples, const FactIndex& truth, ThreadPool& threads);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_RERANKING_H_
