#ifndef KGSERVE_TRAINER_LOSS_H_
#define KGSERVE_TRAINER_LOSS_H_

#include "core/base/matrix.h"
#include "trainer/settings.h"

namespace kgserve {

// Returns `weight` times the loss of one example, given the scores of its answers and of its
// negatives, and replaces each score with the derivative of that. There may be no negatives.
//
// Under KvsAll the answers are one multi-label target. Otherwise each stands for a triple of its
// own, and the loss is the mean over those triples.
//
// Cross-entropy may have more negatives, in `near`.
double DifferentiateLoss(const Settings& settings, float weight, Row answers, Row negatives,
                         Row near = {});

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_LOSS_H_
