#ifndef KGSERVE_TRAINER_CONFIG_FILE_H_
#define KGSERVE_TRAINER_CONFIG_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "trainer/settings.h"

namespace kgserve {

// Reads a TOML file whose keys are the flags' names, with dashes or underscores. An error names
// the file and the line.
absl::StatusOr<Choices> ReadConfig(const std::string& path);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_CONFIG_FILE_H_
