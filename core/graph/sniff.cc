#include "core/graph/sniff.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {
namespace {

constexpr size_t kSampleLines = 200;

struct Line {
  int64_t number;
  std::string text;
};

const Format* FormatNamed(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &Format::name);
  return found == kFormats.end() ? nullptr : found;
}

// Turtle includes N-Triples, but has other rules for what is an error.
const Format* RdfFormat(std::string_view path, std::span<const Line> lines) {
  if (path.ends_with(".gz")) path.remove_suffix(3);
  if (path.ends_with(".nt")) return FormatNamed("ntriples");
  if (path.ends_with(".ttl")) return FormatNamed("turtle");
  for (const auto& [number, text] : lines) {
    const std::string lower = absl::AsciiStrToLower(text);
    const std::string_view line = Trim(lower);
    if (line.starts_with('#')) continue;
    const auto declares = [&](std::string_view word) {
      return line.starts_with(word) && line.find(" <") != line.npos;
    };
    const bool statement =
        (line.starts_with('<') || line.starts_with("_:")) &&
        (line.ends_with('.') || line.ends_with(" ;") || line.find(" . #") != line.npos);
    const bool rdf = statement || declares("@prefix") || declares("@base") || declares("prefix ") ||
                     declares("base <");
    return rdf ? FormatNamed("turtle") : nullptr;
  }
  return nullptr;
}

// A spreadsheet's note of its delimiter.
const Format* DeclaredFormat(std::string_view line) {
  if (line.size() != 5 || !line.starts_with("sep=")) return nullptr;
  const auto* found = std::ranges::find(kFormats, line.back(), &Format::delimiter);
  return found == kFormats.end() ? nullptr : found;
}

struct Trial {
  Sample sample;
  int64_t rows = 0;     // Other than comments.
  int64_t split = 0;    // Those with more than one field.
  int64_t regular = 0;  // Those with the commonest number of fields, of `width` or more.
};

Trial Try(const Format& format, std::span<const Line> lines, size_t width) {
  Trial trial = {{&format}};
  FieldSplitter splitter(format.delimiter);
  std::map<size_t, int64_t> widths;
  int64_t first = 0;
  for (const auto& [number, text] : lines) {
    if (!splitter.open()) first = number;
    if (!splitter.Split(text).value_or(false) || splitter.filled().empty()) continue;
    const std::span<const std::string_view> filled = splitter.filled();
    trial.sample.records.push_back(
        {first, {filled.begin(), filled.end()}, splitter.fields().size(), splitter.IsComment()});
    if (splitter.IsComment()) continue;
    const size_t count = splitter.fields().size();
    ++trial.rows;
    trial.split += count > 1 ? 1 : 0;
    if (count >= width) trial.regular = std::max(trial.regular, ++widths[count]);
  }
  return trial;
}

}  // namespace

absl::StatusOr<Sample> Sniff(LineReader& reader, const std::string& name, size_t width) {
  std::vector<Line> lines;
  for (std::string_view line; lines.size() < kSampleLines && reader.Next(line);) {
    if (!Trim(line).empty()) lines.push_back({reader.number(), std::string(line)});
  }
  KG_RETURN_IF_ERROR(reader.status());
  reader.Rewind();

  const Format* format = FormatNamed(name);
  if (!name.empty() && format == nullptr)
    return InvalidArgument("there is no --format {}", Quoted(name));
  if (const Format* declared = lines.empty() ? nullptr : DeclaredFormat(lines[0].text)) {
    lines.erase(lines.begin());
    if (format == nullptr) format = declared;
  }
  if (format == nullptr && width == kRoles.size()) format = RdfFormat(reader.name(), lines);
  if (format != nullptr)
    return format->delimiter == 0 ? Sample{format} : Try(*format, lines, width).sample;

  // Tabs are hardly ever text, and spaces nearly always are.
  Trial best = Try(kFormats[0], lines, width);
  if (2 * best.regular > best.rows) return std::move(best.sample);
  const Format* rival = nullptr;
  for (const Format& other : std::span(kFormats).subspan(1)) {
    if (other.delimiter == 0 || (other.delimiter == ' ' && 2 * best.split > best.rows)) break;
    Trial trial = Try(other, lines, width);
    const auto merit = [](const Trial& t) {
      return std::pair(t.regular, t.regular > 0 ? 0 : t.split);
    };
    if (trial.regular > 0 && merit(trial) == merit(best) && best.sample.format->delimiter != '\t')
      rival = &other;
    if (merit(trial) > merit(best)) std::tie(best, rival) = std::pair(std::move(trial), nullptr);
  }
  if (rival == nullptr || width < kRoles.size()) return std::move(best.sample);
  return InvalidArgument(
      "{}: the fields may be separated by {} or by {}; say which with --format {} or --format {}",
      reader.name(), best.sample.format->description, rival->description, best.sample.format->name,
      rival->name);
}

absl::Status ForEachRecord(LineReader& lines, const Format& format,
                           absl::FunctionRef<absl::Status(const FieldSplitter&, int64_t)> visit) {
  FieldSplitter splitter(format.delimiter);
  int64_t first = 0;
  for (std::string_view line; lines.Next(line);) {
    if (!splitter.open()) {
      if (first == 0 && DeclaredFormat(line) != nullptr) continue;
      first = lines.number();
    }
    const absl::StatusOr<bool> whole = splitter.Split(line);
    if (!whole.ok()) return lines.At(first, whole.status());
    if (!*whole || splitter.filled().empty()) continue;
    if (const absl::Status status = visit(splitter, first); !status.ok())
      return lines.At(first, status);
  }
  KG_RETURN_IF_ERROR(lines.status());
  return splitter.open() ? lines.At(first, InvalidArgument("a quote is not closed"))
                         : absl::OkStatus();
}

}  // namespace kgserve
