#include "core/graph/line_reader.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {
namespace {

constexpr unsigned kReadBytes = 1 << 20;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

absl::Status CheckText(std::string_view line) {
  if (line.size() > kMaxLineBytes) {
    return InvalidArgument("the line is longer than the limit of {} bytes",
                           WithCommas(kMaxLineBytes));
  }
  if (line.find('\0') != std::string_view::npos || !IsUtf8(line)) {
    return InvalidArgument("this is not UTF-8 text; save the file as UTF-8");
  }
  return absl::OkStatus();
}

// Appends the next stretch of the file to `text`, and returns whether there was any.
absl::StatusOr<bool> ReadMore(gzFile file, std::string& text) {
  const size_t kept = text.size();
  text.resize(kept + kReadBytes);
  const int count = gzread(file, &text[kept], kReadBytes);
  int error = Z_OK;
  gzerror(file, &error);
  if (error == Z_ERRNO) return absl::ErrnoToStatus(errno, "cannot read");
  if (error != Z_OK) {
    return DataLoss("the gzip data is {}", error == Z_BUF_ERROR ? "cut short" : "damaged");
  }
  text.resize(kept + count);
  return count > 0;
}

}  // namespace

absl::Status ForEachLine(const std::string& path,
                         absl::FunctionRef<absl::Status(std::string_view)> visit) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (file == nullptr) return WithContext(path, absl::ErrnoToStatus(errno, "cannot open"));

  int64_t number = 0;
  const auto take = [&](std::string_view line) {
    ++number;
    // Files that were joined with `cat` have marks further down, too.
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    absl::Status status = CheckText(line);
    if (status.ok()) status = visit(line);
    return status.ok() ? status : WithContext(fmt::format("{}:{}", path, number), status);
  };

  std::string text;
  char last_break = '\n';
  while (true) {
    const absl::StatusOr<bool> more = ReadMore(file.get(), text);
    if (!more.ok()) return WithContext(path, more.status());
    auto begin = text.begin();
    while (true) {
      const auto end =
          std::find_if(begin, text.end(), [](char c) { return c == '\n' || c == '\r'; });
      if (end == text.end()) break;
      const bool ends_crlf = begin == end && last_break == '\r' && *end == '\n';
      if (!ends_crlf) KG_RETURN_IF_ERROR(take({begin, end}));
      last_break = *end;
      begin = end + 1;
    }
    text.erase(text.begin(), begin);
    if (!*more || text.size() > kMaxLineBytes) return text.empty() ? absl::OkStatus() : take(text);
  }
}

}  // namespace kgserve
