// Cohort::Join, in a build without MPI.

#include "trainer/cohort.h"

namespace kgserve {

absl::StatusOr<std::unique_ptr<Cohort>> Cohort::Join() {
  if (Launched() == 1) return std::make_unique<Cohort>();
  return absl::FailedPreconditionError(
      "kgtrain was built without MPI, so it cannot run on several ranks");
}

}  // namespace kgserve
