#include "trainer/config_file.h"

#include <toml++/toml.h>

#include <algorithm>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/line_reader.h"
#include "trainer/defaults.h"
#include "trainer/preset_files.h"

namespace kgserve {
namespace {

absl::Status Choose(std::string key, const toml::node& value, Choices& choices) {
  std::ranges::replace(key, '_', '-');
  if (choices.contains(key)) return InvalidArgument("{} is set twice", Quoted(key));
  if (value.is_string()) {
    choices[key] = value.ref<std::string>();
  } else if (value.is_boolean()) {
    choices[key] = fmt::format("{}", value.ref<bool>());
  } else if (value.is_integer()) {
    choices[key] = fmt::format("{}", value.ref<int64_t>());
  } else if (value.is_floating_point()) {
    choices[key] = fmt::format("{}", value.ref<double>());
  } else {
    return InvalidArgument("{} is not a setting with one value; the file has no tables or lists",
                           Quoted(key));
  }
  Settings checked;
  return Apply({{key, choices[key]}}, checked);
}

absl::StatusOr<Choices> Parse(std::string_view text, std::string_view path) {
  try {
    Choices choices;
    for (const auto& [key, value] : toml::parse(text)) {
      KG_RETURN_IF_ERROR(WithContext(fmt::format("{}:{}", path, key.source().begin.line),
                                     Choose(std::string(key.str()), value, choices)));
    }
    return choices;
  } catch (const toml::parse_error& error) {
    return InvalidArgument("{}:{}: {}", path, error.source().begin.line, error.description());
  }
}

}  // namespace

absl::StatusOr<Choices> ReadConfig(const std::string& path) {
  KG_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
  return Parse(text, path);
}

std::string FormatConfig(const Choices& choices) {
  Settings settings;
  Apply(choices, settings).IgnoreError();
  std::string text;
  for (const SettingField& field : SettingFields()) {
    if (!choices.contains(field.key)) continue;
    const SettingField::Value value = field.get(settings);
    const char* quote = std::holds_alternative<std::string>(value) ? "\"" : "";
    std::visit(
        [&](const auto& held) { text += fmt::format("{0} = {2}{1}{2}\n", field.key, held, quote); },
        value);
  }
  return text;
}

std::map<std::string_view, std::string_view> Presets() {
  std::map<std::string_view, std::string_view> presets;
  for (const auto& [file, text] : PresetFiles()) presets[file.substr(0, file.rfind('.'))] = text;
  return presets;
}

absl::StatusOr<std::string_view> PresetText(std::string_view name) {
  if (const auto presets = Presets(); presets.contains(name)) return presets.at(name);
  return NotFound("there is no preset {}; `kgtrain presets` lists them", Quoted(name));
}

absl::StatusOr<Choices> SettingFlags::Gather() const {
  Choices all = flags;
  if (config) {
    KG_ASSIGN_OR_RETURN(Choices from_file, ReadConfig(*config));
    all.merge(from_file);
  }
  if (preset) {
    KG_ASSIGN_OR_RETURN(const std::string_view text, PresetText(*preset));
    KG_ASSIGN_OR_RETURN(Choices base, Parse(text, *preset));
    all = Overlay(std::move(all), std::move(base));
  }
  Settings checked;
  KG_RETURN_IF_ERROR(Apply(all, checked));
  return all;
}

}  // namespace kgserve
