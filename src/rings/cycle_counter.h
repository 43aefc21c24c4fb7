#pragma once

#include <cstdint>

namespace weft {

// Whether it ticks at one rate, and alike on all CPUs.
bool CycleCounterIsTrustworthy();

uint64_t ReadCycleCounter();

}  // namespace weft
