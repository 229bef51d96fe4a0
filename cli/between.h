#ifndef KGSERVE_CLI_BETWEEN_H_
#define KGSERVE_CLI_BETWEEN_H_

#include <CLI/CLI.hpp>
#include <string>

#include "fmt/core.h"

namespace kgserve {

// For a flag that takes a real number. CLI::Range lets NaN through.
inline CLI::Validator Between(double least, double most) {
  const std::string range = fmt::format("from {} to {}", least, most);
  const auto check = [=](const std::string& text) {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    return !text.empty() && *end == '\0' && value >= least && value <= most
               ? ""
               : "want a number " + range;
  };
  return {check, range};
}

}  // namespace kgserve

#endif  // KGSERVE_CLI_BETWEEN_H_
