#include "core/base/text.h"

#include <unicode/bytestream.h>
#include <unicode/casemap.h>
#include <unicode/utf8.h>

#include "fmt/core.h"

namespace kgserve {
namespace {

// Decodes the character at `offset` and moves past it. Negative if the bytes are not UTF-8.
UChar32 NextCharacter(std::string_view text, size_t& offset) {
  UChar32 character = 0;
  U8_NEXT(text.data(), offset, text.size(), character);
  return character;
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string printable;
  for (size_t end = 0; end < text.size();) {
    const size_t begin = end;
    const UChar32 character = NextCharacter(text, end);
    const bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
    for (const char byte : text.substr(begin, end - begin)) {
      printable +=
          control ? fmt::format("\\x{:02x}", static_cast<uint8_t>(byte)) : std::string{byte};
    }
  }
  return printable;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 200;
  return fmt::format("'{}{}'", Printable(text.substr(0, kLongest)),
                     text.size() > kLongest ? "..." : "");
}

bool IsUtf8(std::string_view text) {
  for (size_t offset = 0; offset < text.size();) {
    if (NextCharacter(text, offset) < 0) return false;
  }
  return true;
}

std::string CaseFolded(std::string_view text) {
  std::string folded;
  icu::StringByteSink sink(&folded);
  UErrorCode error = U_ZERO_ERROR;
  icu::CaseMap::utf8Fold(0, {text.data(), static_cast<int32_t>(text.size())}, sink, nullptr, error);
  return folded;
}

std::string WithCommas(int64_t n) {
  return n < 1000 ? std::to_string(n) : fmt::format("{},{:03}", WithCommas(n / 1000), n % 1000);
}

}  // namespace kgserve
