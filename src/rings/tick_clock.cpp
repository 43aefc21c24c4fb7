#include "rings/tick_clock.h"

#include "base/clock.h"
#include "rings/cycle_counter.h"

namespace weft {
namespace {

constexpr uint64_t kShortestBaseline = 50 * kMicrosecond;
constexpr uint64_t kLongestUse = 50 * kMillisecond;

}  // namespace

TickClock::TickClock(bool uses_cycle_counter)
    : uses_cycle_counter_(uses_cycle_counter), origin_(Compare()) {}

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
  // A line is not stretched beyond the span that its slope was measured over.
  if (line_.ns != 0 && NowNs() - line_.ns < std::min(kLongestUse, line_.ns - origin_.ns)) {
    return line_;
  }
  do {
    line_ = Compare();
  } while (line_.ns - origin_.ns < kShortestBaseline);
  line_.slope = static_cast<int64_t>((static_cast<__uint128_t>(line_.ns - origin_.ns) << 32) /
                                     (line_.ticks - origin_.ticks));
  return line_;
}

}  // namespace weft
