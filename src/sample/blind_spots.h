#pragma once

#include <cstdint>
#include <vector>

#include "format/gap.h"
#include "sample/perf_event.h"
#include "sample/sampling_plan.h"

namespace weft {

// What was seen, to be set against the kernel's totals.
struct SamplingTally {
  uint64_t clock_sampled_ns = 0;
  bool ring_filled = false;
  uint64_t lost_reported = 0;
  uint64_t brief_threads = 0;
  uint64_t brief_threads_ns = 0;  // the most CPU time that they can have used
  uint64_t ended_threads = 0;
};

Gap LostRecordsGap(const SamplingPlan& plan, uint64_t count, uint64_t ring_size);

// The gaps that only the end of a recording shows. `totals` are by slot.
std::vector<Gap> FindBlindSpots(const SamplingPlan& plan, uint64_t ring_size,
                                const SamplingTally& tally, const std::vector<EventTotals>& totals);

}  // namespace weft
