#pragma once

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "base/unique_fd.h"
#include "rings/perf_ring.h"

namespace weft {

// An inherited event must be bound to a CPU, and can share a ring only with that CPU's events.
// Each ring belongs to a dummy event on weft itself, which outlives every thread of the target.
struct CpuRing {
  int cpu;
  UniqueFd owner;
  PerfRing ring;
};

struct RingSet {
  std::vector<CpuRing> rings;
  uint64_t size = 0;  // of each
};

// Unless `size` is required, halves it until the rings fit the locked-memory allowance.
Result<RingSet> OpenRings(uint64_t size, bool required);

}  // namespace weft
