// How well a served model's chances match what turns out to be true.

#ifndef KGSERVE_TRAINER_RELIABILITY_H_
#define KGSERVE_TRAINER_RELIABILITY_H_

#include <cstdint>
#include <optional>
#include <span>

#include "core/predict/predictor.h"

namespace kgserve {

struct Forecast {
  double chance;
  bool came_true;
  double weight = 1;
};

// One of ten ranges of chance, of equal width.
struct ChanceBin {
  double share = 0;  // Of the forecasts.
  double chance = 0;
  double outcome = 0;  // How often they came true.
};
std::array<ChanceBin, 10> BinsOf(std::span<const Forecast> forecasts);

// The mean gap between chance and outcome, over those bins.
double CalibrationError(std::span<const Forecast> forecasts);

// The area under the curve of precision and recall, with no interpolation. Only the order of the
// chances matters.
double AveragePrecision(std::vector<Forecast> forecasts);

// The chance that a true one is put above a false one, with ties as halves.
double AreaUnderRoc(std::span<const Forecast> forecasts);

struct Classification {
  double accuracy;
  double auc;
  double calibration_error;  // With true and false triples counting the same in all.
  int64_t triples;
};

// Needs a calibrated model. A triple with an unknown label is a guess: it has plausibility ½, and
// counts as half right.
Classification Classify(const Predictor& predictor, std::span<const Triple> positives,
                        std::span<const Triple> negatives);

struct ConfidenceForecasts {
  std::vector<Forecast> first;
  std::vector<Forecast> top_10;
};

// Asks each distinct question of `triples`, from both sides. An answer comes true if it is among
// them, and does not count if it is some other of `all_true`. Nothing if the model gives no
// confidence.
std::optional<ConfidenceForecasts> CheckConfidence(const Predictor& predictor,
                                                   std::span<const Triple> triples,
                                                   bool rerank = false,
                                                   const FactIndex* all_true = nullptr);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_RELIABILITY_H_
