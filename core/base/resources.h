// What this process may use. Limits are those of its control group and of the groups above it, as a
// container or a systemd unit sets them.

#ifndef KGSERVE_CORE_BASE_RESOURCES_H_
#define KGSERVE_CORE_BASE_RESOURCES_H_

#include <cstdint>
#include <filesystem>

namespace kgserve {

struct Quota {
  int64_t cpus = INT64_MAX;  // Rounded up.
  int64_t memory = INT64_MAX;
};

// `root` is where /proc and /sys are.
Quota ReadQuota(const std::filesystem::path& root = "/");

// The affinity mask, capped by the quota.
int AvailableCpus();

int64_t ResidentBytes();

// The bytes that the process could add before it passes `limit`, or its quota, or the machine's
// room.
int64_t SpareMemory(int64_t limit);

}  // namespace kgserve

#endif  // KGSERVE_CORE_BASE_RESOURCES_H_
