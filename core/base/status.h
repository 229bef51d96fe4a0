// Early returns for absl::Status and absl::StatusOr.

#ifndef KGSERVE_CORE_BASE_STATUS_H_
#define KGSERVE_CORE_BASE_STATUS_H_

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "fmt/core.h"

#define KG_RETURN_IF_ERROR(expression)                            \
  do {                                                            \
    if (absl::Status kg_status = (expression); !kg_status.ok()) { \
      return kg_status;                                           \
    }                                                             \
  } while (false)

#define KG_ASSIGN_OR_RETURN(target, expression) \
  KG_ASSIGN_VIA(KG_JOIN(kg_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define KG_ASSIGN_VIA(result, target, expression) \
  auto result = (expression);                     \
  if (!result.ok()) return result.status();       \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define KG_JOIN(a, b) KG_JOIN_EXPANDED(a, b)
#define KG_JOIN_EXPANDED(a, b) a##b

namespace kgserve {

template <typename... Args>
absl::Status InvalidArgument(fmt::format_string<Args...> format, Args&&... args) {
  return absl::InvalidArgumentError(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
absl::Status NotFound(fmt::format_string<Args...> format, Args&&... args) {
  return absl::NotFoundError(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
absl::Status DataLoss(fmt::format_string<Args...> format, Args&&... args) {
  return absl::DataLossError(fmt::format(format, std::forward<Args>(args)...));
}

// Debian builds Abseil with a string_view of its own, which does not convert to the standard one.
inline std::string_view MessageOf(const absl::Status& status) {
  return {status.message().data(), status.message().size()};
}

// The same error, as "context: message".
inline absl::Status WithContext(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), fmt::format("{}: {}", context, MessageOf(status))};
}

}  // namespace kgserve

#endif  // KGSERVE_CORE_BASE_STATUS_H_
