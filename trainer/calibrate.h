#ifndef KGSERVE_TRAINER_CALIBRATE_H_
#define KGSERVE_TRAINER_CALIBRATE_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/predict/scorer.h"
#include "core/store/calibration.h"

namespace kgserve {

struct CalibrationData {
  const FactIndex& train;                  // All that the weights have seen.
  const FactIndex& truth;                  // That, and every held-out fact.
  std::span<const Triple> held;            // Some or all of those facts, in random order.
  std::span<const Triple> negatives = {};  // Vetted. If none, held-out facts are corrupted.
};

// Drops those of a user's false triples that can teach nothing, and fails if too few are left.
absl::Status VetNegatives(const FactIndex& truth, std::vector<Triple>& negatives);

// Triples with an unknown label are passed over. A part with too little data is left empty.
Calibration Calibrate(const Scorer& scorer, const CalibrationData& data);

// One line on what the model can give.
std::string Describe(const Calibration& calibration);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_CALIBRATE_H_
