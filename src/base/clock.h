#pragma once

#include <cstdint>
#include <ctime>

namespace weft {

inline constexpr uint64_t kMicrosecond = 1000;
inline constexpr uint64_t kMillisecond = 1000 * kMicrosecond;
inline constexpr uint64_t kSecond = 1000 * kMillisecond;

inline uint64_t NowNs(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return (static_cast<uint64_t>(now.tv_sec) * kSecond) + static_cast<uint64_t>(now.tv_nsec);
}

}  // namespace weft
