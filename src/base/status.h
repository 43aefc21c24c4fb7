// Errors as values. A message gives the cause, then the remedy after a semicolon.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/format.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace weft {

using Status = absl::Status;
template <typename T>
using Result = absl::StatusOr<T>;

inline Status Ok() { return absl::OkStatus(); }

template <typename... Args>
Status Failure(fmt::format_string<Args...> message, Args&&... args) {
  return absl::UnknownError(fmt::format(message, std::forward<Args>(args)...));
}

// The command line itself is wrong, whatever the state of the machine.
template <typename... Args>
Status Misuse(fmt::format_string<Args...> message, Args&&... args) {
  return absl::InvalidArgumentError(fmt::format(message, std::forward<Args>(args)...));
}

inline bool IsMisuse(const Status& status) { return absl::IsInvalidArgument(status); }
inline std::string Message(const Status& status) { return std::string(status.message()); }
inline std::string ErrnoText(int error = errno) { return std::generic_category().message(error); }

}  // namespace weft

#define WEFT_TRY(expression)                                            \
  do {                                                                  \
    if (::weft::Status weft_status = (expression); !weft_status.ok()) { \
      return weft_status;                                               \
    }                                                                   \
  } while (false)

#define WEFT_JOIN_TOKENS(a, b) a##b
#define WEFT_JOIN(a, b) WEFT_JOIN_TOKENS(a, b)

// WEFT_ASSIGN(auto file, Open(path)) returns the error, or else assigns the value.
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define WEFT_ASSIGN(target, expression)                                                 \
  auto WEFT_JOIN(result_, __LINE__) = (expression);                                     \
  if (!WEFT_JOIN(result_, __LINE__).ok()) return WEFT_JOIN(result_, __LINE__).status(); \
  target = *std::move(WEFT_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
