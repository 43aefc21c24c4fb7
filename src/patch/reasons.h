// Why a function, or a call of an import, is left untraced. These are all the reasons.
#pragma once

#include <string_view>

namespace weft::reason {

inline constexpr std::string_view kNoRoom = "it has no room for a jump";
inline constexpr std::string_view kNoUnwindTables = "it has no unwind tables";
inline constexpr std::string_view kNotCalled = "it is not entered by a call";
inline constexpr std::string_view kSharesCode = "it shares code with another function";
inline constexpr std::string_view kUnknownJump = "it jumps to addresses that cannot be determined";
inline constexpr std::string_view kOddStack = "it does not return in the usual way";
inline constexpr std::string_view kUndecodable = "it holds bytes that may not be instructions";
inline constexpr std::string_view kUsesGs = "it uses the %gs register";

}  // namespace weft::reason
