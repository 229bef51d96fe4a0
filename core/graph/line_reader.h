#ifndef KGSERVE_CORE_GRAPH_LINE_READER_H_
#define KGSERVE_CORE_GRAPH_LINE_READER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace kgserve {

inline constexpr size_t kMaxLineBytes = 1 << 20;

// The lines of a text file, plain or gzipped, in UTF-8. A line ends at LF, CRLF or CR, and a
// byte-order mark is dropped. The path "-" is standard input.
class LineReader {
 public:
  // `encoding` is any name that ICU knows. If it is empty, the file is UTF-16 by its mark, or
  // UTF-8.
  explicit LineReader(const std::string& path, const std::string& encoding = "");
  ~LineReader();

  // False at the end, or after an error. `line` lasts until the next call.
  bool Next(std::string_view& line);

  // Goes back to the first line. It works once, and until then the reader holds all that it reads.
  void Rewind();
  // Gives up the chance to rewind.
  void Commit() { holding_ = false; }

  // Of the latest line, from 1.
  int64_t number() const { return number_; }
  // What messages call the file.
  const std::string& name() const { return name_; }
  // Why reading stopped, with the file's name and, for bad text, the line.
  const absl::Status& status() const { return status_; }
  // Prefixes an error with "name:line".
  absl::Status At(int64_t line, const absl::Status& error) const;

 private:
  class Source;

  bool Refill();

  std::string name_;
  std::unique_ptr<Source> source_;
  absl::Status status_;
  std::string text_;
  size_t next_ = 0;       // Where the next line begins.
  size_t ascii_end_ = 0;  // The text is plain ASCII from there up to here.
  int64_t number_ = 0;
  bool after_cr_ = false;
  bool more_ = true;
  bool holding_ = true;
};

// Stops at the first error, and prefixes it with "path:line".
absl::Status ForEachLine(const std::string& path,
                         absl::FunctionRef<absl::Status(std::string_view)> visit);

// A small file, with its lines ended by \n.
absl::StatusOr<std::string> ReadText(const std::string& path);

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_LINE_READER_H_
