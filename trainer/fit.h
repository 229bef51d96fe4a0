#ifndef KGSERVE_TRAINER_FIT_H_
#define KGSERVE_TRAINER_FIT_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/graph/triple_reader.h"
#include "core/store/model_file.h"
#include "trainer/evaluate.h"
#include "trainer/progress.h"
#include "trainer/settings.h"
#include "trainer/training_run.h"

namespace kgserve {

struct FitResult {
  ModelFile file;
  TrainingRun::Stop stop;
  // Of the best weights, before they learned any held-out facts. Of no triples if the graph had
  // none to spare.
  Evaluation validation;
  Evaluation baseline;
};

// Trains a model of `graph`, and keeps the weights that validate best.
//
// `valid` is never trained on. Without it a slice of the graph is held out, and learned at the end.
// The time limit counts on `clock`.
absl::StatusOr<FitResult> Fit(Graph graph, std::optional<std::vector<Triple>> valid,
                              const Choices& choices, ThreadPool& pool, const Stopwatch& clock,
                              Progress& progress);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_FIT_H_
