// Helpers for tests that train.

#ifndef KGSERVE_TESTS_TRAINER_FITTING_H_
#define KGSERVE_TESTS_TRAINER_FITTING_H_

#include <sstream>

#include "core/predict/table_scorer.h"
#include "tests/support.h"
#include "trainer/fit.h"
#include "trainer/holdout.h"

namespace kgserve {

// Surroundings that print nothing.
struct Quiet {
  ThreadPool pool{2};
  std::ostringstream log;
  Progress progress{log, false};
  Surroundings surroundings = {pool, progress};
};

// Without the time that evidence takes, unless it is asked for.
inline absl::StatusOr<FitResult> FitQuietly(FitInput input) {
  input.choices.try_emplace("evidence", "false");
  return Fit(std::move(input), Quiet().surroundings);
}

// `choices`, for one of EveryModel::Names().
inline Choices For(const std::string& variant, Choices choices) {
  const ModelSpec spec = SmallSpec(variant, false);
  choices["model"] = spec.name;
  if (!spec.distance.empty()) choices["distance"] = spec.distance;
  return choices;
}

// Filtered by `triples` and all that the model knows.
inline double Mrr(const ModelFile& file, std::span<const Triple> triples) {
  ThreadPool pool(1);
  const FactIndex truth(file.labels.entities.size(), file.labels.relations.size(),
                        {file.train, file.valid, triples}, pool);
  return Evaluate(TableScorer(*file.model, file.spec.reciprocal, file.weights, pool), triples,
                  truth)
      .overall.mrr;
}

inline Holdout Split(const Graph& graph, int64_t held, Rng rng = Rng(1)) {
  return HoldOut(
      graph.triples, graph.labels.entities.size(), graph.labels.relations.size(), held,
      [](const Triple&) { return true; }, rng);
}

// Six entities could answer each question, of which about three are left after filtering. So
// knowing the clubs, which is all there is to know, gives an MRR near 0.65.
inline Graph LearnableGraph() { return ClubGraph(240, 3, 20); }

// With no structure to generalise from, a fact ranks well only if it was trained on.
inline Graph RandomGraph() { return ClubGraph(300, 2, 1); }

}  // namespace kgserve

#endif  // KGSERVE_TESTS_TRAINER_FITTING_H_
