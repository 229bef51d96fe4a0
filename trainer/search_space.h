#ifndef KGSERVE_TRAINER_SEARCH_SPACE_H_
#define KGSERVE_TRAINER_SEARCH_SPACE_H_

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "trainer/defaults.h"

namespace kgserve {

// The settings that `tune` tries, as points of a unit cube. Numbers are multiples of what would be
// the default for the choices before them, so the same region is sensible for every model and
// optimiser.
class SearchSpace {
 public:
  // `fixed` settings are in every trial.
  SearchSpace(Choices fixed, GraphSize graph) : fixed_(std::move(fixed)), graph_(graph) {}

  // For each axis: 0 if it is a number, or else how many choices it is divided among.
  static std::vector<int> Axes();

  // Moves `point` to where the same settings always lie: to the middle of each choice, and of each
  // axis that has no effect there. Fails for settings that do not go together.
  absl::StatusOr<Choices> At(std::span<double> point) const;

 private:
  Choices fixed_;
  GraphSize graph_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_SEARCH_SPACE_H_
