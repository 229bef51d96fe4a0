#include "core/graph/line_reader.h"

#include <unicode/ucnv.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {
namespace {

constexpr unsigned kReadBytes = 1 << 16;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool IsPlainAscii(std::string_view text) {
  uint8_t bits = 0;  // A zero byte wraps round, and so sets the top bit too.
  for (const char byte : text) bits |= static_cast<uint8_t>(byte) | static_cast<uint8_t>(byte - 1);
  return bits < 0x80;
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
    if (file_ != stdin) std::fclose(file_);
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

// A file's bytes, converted to UTF-8 if they are known to be something else.
class LineReader::Source {
 public:
  Source(FILE* file, std::string encoding) : bytes_(file), encoding_(std::move(encoding)) {}

  const std::string& encoding() const { return encoding_; }

  // As ByteReader's. Bytes that the encoding does not allow become a zero, which no line may hold.
  absl::StatusOr<bool> ReadInto(std::string& text) {
    raw_.clear();
    KG_ASSIGN_OR_RETURN(const bool more, bytes_.ReadInto(raw_));
    UErrorCode error = U_ZERO_ERROR;
    if (!raw_.empty() && !std::exchange(started_, true)) {
      // A mark is surer than a flag, which may be meant for the command's other files.
      if (raw_.starts_with("\xff\xfe") || raw_.starts_with("\xfe\xff")) encoding_ = "UTF-16";
      if (raw_.starts_with(kByteOrderMark)) encoding_.clear();
      if (!encoding_.empty()) {
        from_.adoptInstead(ucnv_open(encoding_.c_str(), &error));
        to_.adoptInstead(ucnv_open("UTF-8", &error));
        ucnv_setToUCallBack(from_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                            &error);
        if (U_FAILURE(error))
          return InvalidArgument("there is no --encoding {}", Quoted(encoding_));
      }
    }
    if (from_.isNull()) {
      text += raw_;
      return more;
    }
    const size_t kept = text.size();
    text.resize(kept + 4 * (raw_.size() + pivot_.size()));
    char* out = &text[kept];
    const char* in = raw_.data();
    const auto convert = [&](const char* end, bool last, UErrorCode& result) {
      ucnv_convertEx(to_.getAlias(), from_.getAlias(), &out, text.data() + text.size(), &in, end,
                     pivot_.data(), &pivot_begin_, &pivot_end_, pivot_.data() + pivot_.size(),
                     /*reset=*/0, /*flush=*/last ? 1 : 0, &result);
    };
    convert(in + raw_.size(), !more, error);
    // The text before a fault is still in the pivot, and tells the fault's line.
    if (UErrorCode ignored = U_ZERO_ERROR; U_FAILURE(error)) convert(in, false, ignored);
    text.resize(out - text.data());
    if (U_FAILURE(error)) text += '\0';
    return more && U_SUCCESS(error);
  }

 private:
  ByteReader bytes_;
  std::string encoding_;
  std::string raw_;
  bool started_ = false;
  icu::LocalUConverterPointer from_;
  icu::LocalUConverterPointer to_;
  std::array<UChar, 1024> pivot_ = {};
  UChar* pivot_begin_ = pivot_.data();
  UChar* pivot_end_ = pivot_.data();
};

LineReader::LineReader(const std::string& path, const std::string& encoding)
    : name_(path == "-" ? "standard input" : path) {
  FILE* file = path == "-" ? stdin : std::fopen(path.c_str(), "rbe");
  if (file == nullptr) {
    status_ = WithContext(name_, absl::ErrnoToStatus(errno, "cannot open"));
  } else {
    source_ = std::make_unique<Source>(file, encoding);
  }
}

LineReader::~LineReader() = default;

bool LineReader::Refill() {
  if (!more_ || text_.size() - next_ > kMaxLineBytes) return false;
  if (!holding_) text_.erase(0, std::exchange(next_, 0));
  const absl::StatusOr<bool> more = source_->ReadInto(text_);
  status_ = WithContext(name_, more.status());
  more_ = more.value_or(false);
  ascii_end_ = IsPlainAscii({&text_[next_], text_.size() - next_}) ? text_.size() : 0;
  return status_.ok();
}

bool LineReader::Next(std::string_view& line) {
  if (!status_.ok()) return false;
  size_t length = 0;
  do {
    if (next_ < text_.size() && std::exchange(after_cr_, false) && text_[next_] == '\n') ++next_;
    length = std::strcspn(&text_[next_], "\r\n");  // It stops at a zero, too.
  } while (next_ + length == text_.size() && Refill());
  if (!status_.ok() || next_ == text_.size()) return false;

  ++number_;
  line = {&text_[next_], length};
  const size_t end = next_ + length;
  after_cr_ = text_[end] == '\r';
  next_ = std::min(end + 1, text_.size());
  if (length > kMaxLineBytes) {
    status_ = At(number_, InvalidArgument("the line is longer than the limit of {} bytes",
                                          WithCommas(kMaxLineBytes)));
  } else if (end >= ascii_end_) {
    if (!IsUtf8(line) || (end < text_.size() && text_[end] == '\0')) {
      const std::string& encoding = source_->encoding();
      status_ =
          At(number_, InvalidArgument("this is not {} text; save a workbook or an archive as CSV, "
                                      "or name a text's encoding, as in --encoding windows-1252",
                                      encoding.empty() ? "UTF-8" : encoding));
    }
    // Files that were joined with `cat` have marks further down, too.
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  }
  return status_.ok();
}

void LineReader::Rewind() {
  next_ = ascii_end_ = 0;
  number_ = 0;
  after_cr_ = holding_ = false;
}

absl::Status LineReader::At(int64_t line, const absl::Status& error) const {
  return error.ok() ? error : WithContext(fmt::format("{}:{}", name_, line), error);
}

absl::Status ForEachLine(const std::string& path,
                         absl::FunctionRef<absl::Status(std::string_view)> visit) {
  LineReader lines(path);
  lines.Commit();
  for (std::string_view line; lines.Next(line);)
    KG_RETURN_IF_ERROR(lines.At(lines.number(), visit(line)));
  return lines.status();
}

absl::StatusOr<std::string> ReadText(const std::string& path) {
  std::string text;
  KG_RETURN_IF_ERROR(ForEachLine(path, [&](std::string_view line) {
    text.append(line) += '\n';
    return absl::OkStatus();
  }));
  return text;
}

}  // namespace kgserve
