// When sampling was stopped. Records come late, so they are judged by their own times.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "format/gap.h"

namespace weft {

class StoppedTimes {
 public:
  bool IsStopped() const { return !stops_.empty() && stops_.back().to_ns == UINT64_MAX; }
  void Stop(uint64_t time_ns) { stops_.push_back({.from_ns = time_ns}); }
  void Start(uint64_t time_ns) { stops_.back().to_ns = time_ns; }

  bool Contains(uint64_t time_ns) const { return RunningNs(time_ns, time_ns + 1) == 0; }

  // How much of that time was not stopped.
  uint64_t RunningNs(uint64_t from_ns, uint64_t to_ns) const {
    uint64_t running_ns = to_ns - from_ns;
    for (size_t i = stops_.size(); i > 0 && stops_[i - 1].to_ns > from_ns; --i) {
      const TimeRange& stop = stops_[i - 1];
      if (stop.from_ns >= to_ns) continue;
      running_ns -= std::min(stop.to_ns, to_ns) - std::max(stop.from_ns, from_ns);
    }
    return running_ns;
  }

 private:
  std::vector<TimeRange> stops_;
};

}  // namespace weft
