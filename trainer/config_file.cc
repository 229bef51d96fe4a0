#include "trainer/config_file.h"

#include <toml++/toml.h>

#include <algorithm>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/line_reader.h"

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

}  // namespace

absl::StatusOr<Choices> ReadConfig(const std::string& path) {
  KG_ASSIGN_OR_RETURN(const std::string text, ReadText(path));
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

}  // namespace kgserve
