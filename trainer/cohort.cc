#include "trainer/cohort.h"

#include <cstdlib>

#include "core/base/status.h"

namespace kgserve {

Cohort& Cohort::Alone() {
  static Cohort alone;
  return alone;
}

int Cohort::Launched() {
  const char* size = std::getenv("OMPI_COMM_WORLD_SIZE");
  return size != nullptr ? std::max(1, std::atoi(size)) : 1;
}

std::string Cohort::TextOf(int rank, std::string text) {
  text.resize(static_cast<size_t>(Max(rank == part_.index ? static_cast<double>(text.size()) : 0)));
  Broadcast(std::as_writable_bytes(std::span(text)), rank);
  return text;
}

absl::Status Cohort::Agree(const absl::Status& status) {
  const int first = -static_cast<int>(Max(status.ok() ? -part_.count : -part_.index));
  if (alone() || first == part_.count) return status;
  const auto code = static_cast<int>(Max(first == part_.index ? status.raw_code() : 0));
  const absl::Status agreed(static_cast<absl::StatusCode>(code),
                            TextOf(first, std::string{MessageOf(status)}));
  return first == 0 ? agreed : WithContext(fmt::format("rank {}", first), agreed);
}

}  // namespace kgserve
