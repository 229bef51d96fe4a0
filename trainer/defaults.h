#ifndef KGSERVE_TRAINER_DEFAULTS_H_
#define KGSERVE_TRAINER_DEFAULTS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "trainer/settings.h"

namespace kgserve {

struct GraphSize {
  int entities;
  int relations;
  int64_t triples;
};

// Completes the user's choices with the model's recipe, then with what suits a graph of this size.
// INVALID_ARGUMENT, with the reason, for a combination that makes no sense.
absl::StatusOr<Settings> ResolveSettings(const Choices& choices, const GraphSize& graph);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_DEFAULTS_H_
