#ifndef KGSERVE_TRAINER_CONFIG_FILE_H_
#define KGSERVE_TRAINER_CONFIG_FILE_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "trainer/settings.h"

namespace kgserve {

// Reads a TOML file whose keys are the flags' names, with dashes or underscores. An error names
// the file and the line.
absl::StatusOr<Choices> ReadConfig(const std::string& path);

// `choices` are valid.
std::string FormatConfig(const Choices& choices);

// The config files in presets/, which are built in: their text by name. Each begins with a remark.
std::map<std::string_view, std::string_view> Presets();
absl::StatusOr<std::string_view> PresetText(std::string_view name);

// Where a command's settings come from. Each overrides those after it.
struct SettingFlags {
  Choices flags;
  std::optional<std::string> config;
  std::optional<std::string> preset;

  // Checked one by one, though not yet together.
  absl::StatusOr<Choices> Gather() const;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_CONFIG_FILE_H_
