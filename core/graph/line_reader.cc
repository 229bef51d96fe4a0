#include "core/graph/line_reader.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {
namespace {

constexpr unsigned kReadBytes = 1 << 16;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

absl::Status CheckText(std::string_view line) {
  if (line.size() > kMaxLineBytes) {
    return InvalidArgument("the line is longer than the limit of {} bytes",
                           WithCommas(kMaxLineBytes));
  }
  if (line.find('\0') != std::string_view::npos || !IsUtf8(line)) {
    return InvalidArgument("this is not UTF-8 text; save the file as UTF-8, plain or gzipped");
  }
  return absl::OkStatus();
}

// A file's bytes, inflated if they are gzip's. zlib's own gzread does the same, but silently drops
// whatever follows the compressed data, such as rows that were appended to the file.
class ByteReader {
 public:
  explicit ByteReader(FILE* file) : file_(file) {
    stream_.next_in = input_.data();
    inflateInit2(&stream_, MAX_WBITS + 16);
  }
  ~ByteReader() {
    inflateEnd(&stream_);
    std::fclose(file_);
  }

  // Appends the next stretch to `text`, and returns whether the file may have more.
  absl::StatusOr<bool> ReadInto(std::string& text) {
    if (stream_.avail_in == 0) {
      stream_.next_in = input_.data();
      stream_.avail_in = std::fread(input_.data(), 1, input_.size(), file_);
      if (std::ferror(file_) != 0) return absl::ErrnoToStatus(errno, "cannot read");
      if (!gzipped_) gzipped_ = stream_.avail_in >= 2 && input_[0] == 0x1f && input_[1] == 0x8b;
    }
    if (!*gzipped_) {
      text.append(input_.begin(), input_.begin() + stream_.avail_in);
      return std::exchange(stream_.avail_in, 0) > 0;
    }
    if (stream_.avail_in == 0 && stream_.total_in == 0) return false;

    const size_t kept = text.size();
    text.resize(kept + kReadBytes);
    stream_.next_out = reinterpret_cast<Bytef*>(&text[kept]);
    stream_.avail_out = kReadBytes;
    const int result = inflate(&stream_, Z_NO_FLUSH);
    text.resize(text.size() - stream_.avail_out);
    if (result == Z_STREAM_END) inflateReset(&stream_);  // Another member may follow.
    if (result == Z_OK || result == Z_STREAM_END) return true;
    return DataLoss("the gzip data is {}",
                    result == Z_BUF_ERROR ? "cut short" : "damaged, or followed by something else");
  }

 private:
  FILE* file_;
  std::vector<Bytef> input_ = std::vector<Bytef>(kReadBytes);
  z_stream stream_ = {};
  std::optional<bool> gzipped_;
};

}  // namespace

absl::Status ForEachLine(const std::string& path,
                         absl::FunctionRef<absl::Status(std::string_view)> visit) {
  FILE* file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return WithContext(path, absl::ErrnoToStatus(errno, "cannot open"));
  ByteReader reader(file);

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
    const absl::StatusOr<bool> more = reader.ReadInto(text);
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
