// What every reader of users' files of triples shares. docs/input.md describes the formats.

#ifndef KGSERVE_CORE_GRAPH_ROWS_H_
#define KGSERVE_CORE_GRAPH_ROWS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace kgserve {

struct Format {
  std::string_view name;  // For --format.
  char delimiter;         // 0 for RDF.
  std::string_view description;
};
// The delimited ones are in order of preference.
inline constexpr std::array<Format, 7> kFormats = {{{"tsv", '\t', "tabs"},
                                                    {"csv", ',', "commas"},
                                                    {"semicolon", ';', "semicolons"},
                                                    {"pipe", '|', "pipes"},
                                                    {"space", ' ', "spaces"},
                                                    {"ntriples", 0, "N-Triples"},
                                                    {"turtle", 0, "Turtle"}}};

inline constexpr std::array<std::string_view, 3> kRoles = {"head", "relation", "tail"};

// What the user has said of a file. The rest is worked out from the file, or else is an error.
struct ReadOptions {
  std::string format = {};
  std::string encoding = {};
  std::optional<bool> header = {};
  // Each is a name in the header, or a position from 1.
  std::vector<std::string> columns = {};       // Head, relation and tail.
  std::vector<std::string> name_columns = {};  // Head and tail, or all three.
  std::vector<std::string> type_columns = {};  // Head and tail.
  // The flags may be meant for another file, so the usual names can stand in for those of
  // `columns`.
  bool companion = false;
};

// Head, relation and tail. Any may be empty. None holds a tab or a line break.
using Cells = std::array<std::string_view, 3>;

struct TripleRow {
  Cells labels;
  Cells names = {};
  Cells types = {};
};

// How a file turned out to be laid out.
struct FileLayout {
  std::string name = {};
  const Format* format = nullptr;
  bool header = false;
  bool named = false;  // Whether the header told which column is which.
  int64_t titles = 0;  // Lines above the header that were skipped.
  int64_t comments = 0;
  int64_t later_headers = 0;
  int64_t literals = 0;  // RDF statements that were skipped.

  // As in "commas, a header".
  std::string Describe() const;
};

using RowVisitor = absl::FunctionRef<absl::Status(const TripleRow&)>;

// Shows `visit` each row, in order and in bounded memory. Stops at the first error, and prefixes it
// with the file and the line. RDF's blank nodes get `blank_prefix`.
absl::StatusOr<FileLayout> ForEachRow(const std::string& path, const ReadOptions& options,
                                      RowVisitor visit, const std::string& blank_prefix = "");

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_ROWS_H_
