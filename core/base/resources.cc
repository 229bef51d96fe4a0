#include "core/base/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

#include "core/base/matrix.h"

namespace kgserve {
namespace {

namespace fs = std::filesystem;

// Where there is no limit, a file is absent, or reads "max" or -1.
void Narrow(const fs::path& group, Quota& quota) {
  int64_t time = 0;
  int64_t period = 0;
  if ((std::ifstream(group / "cpu.max") >> time >> period) ||
      ((std::ifstream(group / "cpu.cfs_quota_us") >> time) &&
       (std::ifstream(group / "cpu.cfs_period_us") >> period))) {
    if (time > 0 && period > 0) quota.cpus = std::min(quota.cpus, DivideRoundingUp(time, period));
  }
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (int64_t bytes = 0; std::ifstream(group / name) >> bytes)
      quota.memory = std::min(quota.memory, bytes);
  }
}

int64_t AvailableMemory() {
  std::ifstream figures("/proc/meminfo");
  for (std::string word; figures >> word;) {
    if (int64_t kibibytes = 0; word == "MemAvailable:" && figures >> kibibytes)
      return kibibytes << 10;
  }
  return INT64_MAX;
}

}  // namespace

Quota ReadQuota(const fs::path& root) {
  Quota quota;
  // Lines of "ID:CONTROLLERS:PATH". Version 2 has one, which names no controllers.
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    fs::path group = root / "sys/fs/cgroup" / controllers;
    Narrow(group, quota);
    for (const fs::path& part : fs::path(path).relative_path()) Narrow(group /= part, quota);
  }
  return quota;
}

int AvailableCpus() {
  cpu_set_t allowed;
  const int64_t cpus = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : std::thread::hardware_concurrency();
  return std::max(1, static_cast<int>(std::min(cpus, ReadQuota().cpus)));
}

int64_t ResidentBytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

int64_t SpareMemory(int64_t limit) {
  return std::clamp<int64_t>(std::min(limit, ReadQuota().memory) - ResidentBytes(), 0,
                             AvailableMemory());
}

}  // namespace kgserve
