#ifndef KGSERVE_TRAINER_CALIBRATE_H_
#define KGSERVE_TRAINER_CALIBRATE_H_

#include <span>
#include <string>

#include "core/predict/scorer.h"
#include "core/store/calibration.h"

namespace kgserve {

struct CalibrationData {
  const FactIndex& train;                  // All that the weights have seen.
  const FactIndex& truth;                  // That, and every held-out fact.
  std::span<const Triple> held;            // Some or all of those facts, in random order.
  std::span<const Triple> negatives = {};  // If empty, the held-out facts are corrupted.
};

// Triples with an unknown label are passed over. A part with too little data is left empty.
Calibration Calibrate(const Scorer& scorer, const CalibrationData& data);

// One line on what the model can give.
std::string Describe(const Calibration& calibration);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_CALIBRATE_H_
