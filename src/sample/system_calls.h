#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace weft {

struct NumberedCall {
  int64_t number = 0;
  std::string_view name;
};

// Those of the headers that weft was built with. The build writes this table.
extern const std::span<const NumberedCall> kSystemCalls;

// Both are empty if there is no such call.
std::string_view SystemCallNumbered(int64_t number);
std::string_view SystemCallServedBy(std::string_view kernel_function);

// How far from the outermost of the kernel's frames that function can be.
#ifdef __aarch64__
inline constexpr size_t kDeepestEntryPoint = 9;
#else
inline constexpr size_t kDeepestEntryPoint = 6;
#endif

}  // namespace weft
