#ifndef KGSERVE_TRAINER_FIT_H_
#define KGSERVE_TRAINER_FIT_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/evidence/entailments.h"
#include "core/graph/triple_reader.h"
#include "core/store/model_file.h"
#include "trainer/evaluate.h"
#include "trainer/settings.h"
#include "trainer/training_run.h"

namespace kgserve {

struct FitInput {
  Graph graph;
  Choices choices = {};
  // Never trained on. Without it a slice of the graph is held out, and learned at the end.
  std::optional<std::vector<Triple>> valid = {};
  std::vector<Triple> negatives = {};       // False triples, to calibrate on beside the validation.
  std::optional<ModelFile> from = {};       // A model to continue, or to take vectors from.
  bool freeze = false;                      // Whether the rows of `from` stay as they are.
  std::optional<ModelFile> generator = {};  // For KBGAN.
  std::optional<std::vector<Entailment>> entailments = {};
};

struct FitResult {
  ModelFile file;
  TrainingRun::Stop stop;
  // Of the best weights, before they learned any held-out facts. Of no triples if the graph had
  // none to spare.
  Evaluation validation;
  Evaluation baseline;
};

// Of all but the choices.
std::string HashOf(const FitInput& input);

// Trains a model of the graph, and keeps the weights that validate best. In a cohort, each rank
// gets its own part of the entities, and only the first the calibration and the evidence.
absl::StatusOr<FitResult> Fit(FitInput input, const Surroundings& surroundings);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_FIT_H_
