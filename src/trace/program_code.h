// Where the modules of one program and its forks were loaded, for the stacks of its probes' hits.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "base/clock.h"

namespace weft {

struct PlannedModule;

// For any thread.
class ProgramCode {
 public:
  struct Load {
    uint64_t time_ns = 0;
    int pid = 0;
    const PlannedModule* module = nullptr;
    uint64_t bias = 0;
  };

  // Before its code can have a hit.
  void Add(int pid, const PlannedModule& module, uint64_t bias) {
    const std::lock_guard lock(mutex_);
    loads_.push_back({NowNs(), pid, &module, bias});
  }

  // In order of time. Nothing if there is no such load by then.
  std::optional<Load> At(size_t index, uint64_t time_ns) const {
    const std::lock_guard lock(mutex_);
    if (index >= loads_.size() || loads_[index].time_ns > time_ns) return std::nullopt;
    return loads_[index];
  }

 private:
  mutable std::mutex mutex_;
  std::vector<Load> loads_;
};

}  // namespace weft
