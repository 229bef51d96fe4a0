#ifndef KGSERVE_CORE_BASE_TEXT_H_
#define KGSERVE_CORE_BASE_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace kgserve {

// Users' text for a terminal or a log, with control characters spelt out as \xNN.
std::string Printable(std::string_view text);

// The same in quotes, and cut short if it is long: for error messages.
std::string Quoted(std::string_view text);

bool IsUtf8(std::string_view text);

// For comparing text without regard to case, in any script.
std::string CaseFolded(std::string_view text);

// 1234567 as "1,234,567".
std::string WithCommas(int64_t n);

}  // namespace kgserve

#endif  // KGSERVE_CORE_BASE_TEXT_H_
