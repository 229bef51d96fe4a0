#ifndef KGSERVE_TRAINER_STREAMS_H_
#define KGSERVE_TRAINER_STREAMS_H_

#include "core/base/random.h"
#include "trainer/settings.h"

namespace kgserve {

// Each use of randomness has its own stream from the seed, so none depends on another's history.
enum class Stream { kHoldout, kValidation, kEntities, kRelations, kDense, kEpochs, kSteps };

inline Rng RngFor(const Settings& settings, Stream stream) {
  return Rng(settings.seed).Fork(static_cast<uint64_t>(stream));
}

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_STREAMS_H_
