#ifndef KGSERVE_TRAINER_DEFAULTS_H_
#define KGSERVE_TRAINER_DEFAULTS_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "trainer/settings.h"

namespace kgserve {

struct GraphSize {
  int entities;
  int relations;
  int64_t triples;
  // When a model is continued: the share of the triples that are new to it.
  std::optional<double> fresh_share = std::nullopt;
};

// `choices`, completed from `base`. A figure in `base` is dropped if what it was tuned for is
// chosen anew: SGD's learning rate would wreck Adam.
Choices Overlay(Choices choices, Choices base);

// Completes the user's choices with those `inherited` from an earlier model, then with the model's
// recipe, then with what suits a graph of this size. INVALID_ARGUMENT, with the reason, for a
// combination that makes no sense.
absl::StatusOr<Settings> ResolveSettings(const Choices& choices, const GraphSize& graph,
                                         const Choices& inherited = {});

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_DEFAULTS_H_
