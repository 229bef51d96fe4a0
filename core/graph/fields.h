#ifndef KGSERVE_CORE_GRAPH_FIELDS_H_
#define KGSERVE_CORE_GRAPH_FIELDS_H_

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

struct csv_parser;

namespace kgserve {

// Drops spaces at both ends, including the no-break ones that come with text pasted from the web.
std::string_view Trim(std::string_view text);

// Splits lines into fields, without their padding and quotes.
//
// Between tabs or runs of spaces, a quote is text unless a spreadsheet would have put it there,
// around a whole field. Between any other delimiters quotes are CSV's, and may hide delimiters and
// line breaks.
class FieldSplitter {
 public:
  explicit FieldSplitter(char delimiter);
  ~FieldSplitter();

  // Returns whether the record is whole. If not, a quote is open, and the next line continues it.
  // After an error the next line starts a record.
  absl::StatusOr<bool> Split(std::string_view line);

  // Of the latest whole record. They last as long as its line, or until the next call.
  std::span<const std::string_view> fields() const { return fields_; }
  // The same up to the last that is not empty.
  std::span<const std::string_view> filled() const;

  // "#" may begin a label, so it takes more than that: nothing in other fields or, except between
  // tabs, a space after the mark and no quote before it. A rule of dashes is a comment too.
  bool IsComment() const;

  bool open() const { return open_; }

 private:
  absl::StatusOr<bool> SplitQuoted(std::string_view line);
  std::string_view Unquoted(std::string_view field);

  char delimiter_;
  std::vector<std::string_view> fields_;
  std::deque<std::string> copies_;  // Of the fields that are not part of the line as they stand.
  std::unique_ptr<csv_parser> csv_;
  bool open_ = false;
  bool marked_ = false;  // Whether the record's first line begins with "#".
  size_t open_bytes_ = 0;
};

// A field for a file of tabs, which reads back as `label`.
std::string AsTabField(std::string_view label);

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_FIELDS_H_
