// The clock that stamps events in the shared rings, and its relation to CLOCK_MONOTONIC.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>

namespace weft {

// Good for the ticks near its own.
struct TickLine {
  uint64_t ticks = 0;
  uint64_t ns = 0;
  int64_t slope = int64_t{1} << 32;  // nanoseconds in 2^32 ticks

  uint64_t DurationNs(int64_t tick_count) const {
    return static_cast<uint64_t>((static_cast<__int128_t>(tick_count) * slope) >> 32);
  }
  // An event from before a suspend can seem older than the clock.
  uint64_t ToNs(uint64_t at) const {
    return std::max<int64_t>(
        static_cast<int64_t>(ns + DurationNs(static_cast<int64_t>(at - ticks))), 0);
  }
};

// Measures the slope over all the time since a first reading of both clocks.
class TickScale {
 public:
  explicit TickScale(TickLine origin) : origin_(origin) {}

  uint64_t origin_ns() const { return origin_.ns; }
  TickLine Through(TickLine reading);
  const std::optional<TickLine>& last() const { return last_; }

 private:
  TickLine origin_;
  std::optional<TickLine> last_;
};

// For any thread. All get the same line at one time, so their events keep their order.
class TickClock {
 public:
  // Without the cycle counter, a tick is a nanosecond of CLOCK_MONOTONIC.
  explicit TickClock(bool uses_cycle_counter);

  bool uses_cycle_counter() const { return uses_cycle_counter_; }
  uint64_t Now() const;
  uint64_t TicksPerMs();

  // It is drawn anew every few milliseconds, and so follows NTP's slewing.
  TickLine Line();

  // One reading of both clocks, with no slope.
  TickLine Compare() const;

 private:
  const bool uses_cycle_counter_;
  std::mutex mutex_;  // guards the rest
  TickScale scale_;
};

}  // namespace weft
