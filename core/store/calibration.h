// Logistic models that turn scores into chances. See docs/answers.md.

#ifndef KGSERVE_CORE_STORE_CALIBRATION_H_
#define KGSERVE_CORE_STORE_CALIBRATION_H_

#include <array>

#include "core/base/matrix.h"

namespace kgserve {

// The features are those of predict/features.h.
inline constexpr int kTripleFeatures = 9;
inline constexpr int kAnswerFeatures = 10;

// Each has a row of weights for each relation, or no rows if there was too little data to fit it.
struct Calibration {
  Matrix plausibility;  // Of a triple, beside false ones.
  Matrix relation;      // Of a triple, as an answer to (head, ?, tail).
  Matrix tail;          // Of an answer to (head, relation, ?).
  Matrix head;
  Matrix discovery;      // The same as `tail`, but for questions that may have no missing answer.
  Matrix reranked = {};  // The same as `tail` and `head`, of the ranker's logits.

  bool operator==(const Calibration&) const = default;
};

struct CalibrationPart {
  const char* name;
  Matrix Calibration::*weights;
  int features;
};
inline constexpr std::array<CalibrationPart, 6> kCalibrationParts = {
    {{"plausibility", &Calibration::plausibility, kTripleFeatures},
     {"relation", &Calibration::relation, kTripleFeatures},
     {"tail", &Calibration::tail, kAnswerFeatures},
     {"head", &Calibration::head, kAnswerFeatures},
     {"discovery", &Calibration::discovery, kAnswerFeatures},
     {"reranked", &Calibration::reranked, kAnswerFeatures}}};

}  // namespace kgserve

#endif  // KGSERVE_CORE_STORE_CALIBRATION_H_
