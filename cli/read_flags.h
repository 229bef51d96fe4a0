// The flags that say how to read a file of triples, which kgtrain and kgctl share.

#ifndef KGSERVE_CLI_READ_FLAGS_H_
#define KGSERVE_CLI_READ_FLAGS_H_

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "core/graph/fields.h"
#include "core/graph/rows.h"

namespace kgserve {

inline constexpr const char* kInputGroup = "Input (needed only where a file leaves it open)";

// A list of names with commas between them. A name that has a comma goes in double quotes.
inline CLI::Option* AddColumnsFlag(CLI::App& command, const std::string& flag,
                                   const std::string& form, const std::string& help,
                                   std::vector<std::string>& columns) {
  const auto take = [&columns, flag](const std::string& text) {
    FieldSplitter splitter(',');
    if (!splitter.Split(text).value_or(false))
      throw CLI::ValidationError(flag, "a quote is not closed");
    columns.assign(splitter.fields().begin(), splitter.fields().end());
  };
  return command.add_option_function<std::string>(flag, take, help)
      ->type_name(form)
      ->group(kInputGroup);
}

inline void AddReadFlags(CLI::App& command, ReadOptions& options) {
  std::vector<std::string> formats;
  for (const Format& format : kFormats) formats.emplace_back(format.name);
  AddColumnsFlag(command, "--columns", "HEAD,RELATION,TAIL",
                 "Names in the header, or positions from 1", options.columns);
  command
      .add_flag_function(
          "--header,!--no-header", [&options](int64_t count) { options.header = count > 0; },
          "Whether the first row is a header")
      ->group(kInputGroup);
  command.add_option("--format", options.format)->check(CLI::IsMember(formats))->group(kInputGroup);
  command.add_option("--encoding", options.encoding, "Such as windows-1252; UTF-8 unless told")
      ->group(kInputGroup);
}

}  // namespace kgserve

#endif  // KGSERVE_CLI_READ_FLAGS_H_
