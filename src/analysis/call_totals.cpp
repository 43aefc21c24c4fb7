#include "analysis/call_totals.h"

namespace weft {

CallTotals::CallTotals(size_t groups, std::span<const uint32_t> group_of_frame) : sums_(groups) {
  sums_of_frame_.reserve(group_of_frame.size());
  for (const uint32_t group : group_of_frame) sums_of_frame_.push_back(&sums_[group]);
}

CallStats CallTotals::StatsOf(size_t group) const {
  const Sums& sums = sums_[group];
  return {.calls = sums.calls + sums.untimed,
          .untimed_calls = sums.untimed,
          .earlier_calls = sums.joined,
          .self_ns = sums.self_ns,
          .total_ns = sums.total_ns,
          .p50_ns = sums.durations.Percentile(50),
          .p99_ns = sums.durations.Percentile(99),
          .max_ns = sums.durations.max_ns()};
}

}  // namespace weft
