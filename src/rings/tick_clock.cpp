#include "rings/tick_clock.h"

#include <cstdlib>

#include "base/clock.h"
#include "rings/cycle_counter.h"

namespace weft {
namespace {

constexpr uint64_t kShortestBaseline = 50 * kMicrosecond;
constexpr uint64_t kLongestUse = 50 * kMillisecond;
constexpr uint64_t kShortestSuspend = 20 * kMillisecond;

}  // namespace

TickLine TickScale::Through(TickLine reading) {
  if (last_) {
    // In a suspend the counter runs on, or starts again, and the clock stands still. NTP slews by a
    // tenth at most.
    const uint64_t elapsed_ns = reading.ns - last_->ns;
    const auto due =
        static_cast<uint64_t>((static_cast<__int128_t>(elapsed_ns) << 32) / last_->slope);
    const auto leap = static_cast<int64_t>(reading.ticks - last_->ticks - due);
    if (last_->DurationNs(std::abs(leap)) > kShortestSuspend + (elapsed_ns / 4))
      origin_.ticks += leap;
  }
  reading.slope = static_cast<int64_t>((static_cast<__uint128_t>(reading.ns - origin_.ns) << 32) /
                                       (reading.ticks - origin_.ticks));
  return *(last_ = reading);
}

TickClock::TickClock(bool uses_cycle_counter)
    : uses_cycle_counter_(uses_cycle_counter), scale_(Compare()) {}

uint64_t TickClock::Now() const { return uses_cycle_counter_ ? ReadCycleCounter() : NowNs(); }

uint64_t TickClock::TicksPerMs() { return (kMillisecond << 32) / Line().slope; }

// Of a few tries, the one that was disturbed least.
TickLine TickClock::Compare() const {
  TickLine best;
  uint64_t narrowest = UINT64_MAX;
  for (int i = 0; i < 8; ++i) {
    const uint64_t before = Now();
    const uint64_t ns = NowNs();
    const uint64_t width = Now() - before;
    if (width >= narrowest) continue;
    narrowest = width;
    best = {.ticks = before + (width / 2), .ns = ns};
  }
  return best;
}

TickLine TickClock::Line() {
  if (!uses_cycle_counter_) return {};
  const std::lock_guard lock(mutex_);
  // A line is not stretched beyond the span that its slope was measured over. The counter tells its
  // age, as the clock would miss a suspend.
  if (const std::optional<TickLine>& last = scale_.last()) {
    const uint64_t age_ns = last->DurationNs(static_cast<int64_t>(Now() - last->ticks));
    if (age_ns < std::min(kLongestUse, last->ns - scale_.origin_ns())) return *last;
  }
  TickLine reading = Compare();
  while (reading.ns - scale_.origin_ns() < kShortestBaseline) reading = Compare();
  return scale_.Through(reading);
}

}  // namespace weft
