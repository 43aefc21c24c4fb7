// Chooses calls by duration, depth and ancestry. What it passes on still nests.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "pairing/call_filter.h"
#include "pairing/call_step.h"

namespace weft {

// It holds back the step that opens a call until the call has run for long enough. If a call gets
// that far only after a suspension, it is passed on as entered when it was resumed.
class CallSelector {
 public:
  explicit CallSelector(CallFilterOptions options);

  void operator()(const CallStep& step);

  void Leaf(const CallStep& exit) {
    if (exit.duration_ns >= options_.min_time_ns) SelectLeaf(exit);
  }

  // Passes on the open calls that are long enough by now.
  void Advance(uint64_t time_ns);

  // The time of the earliest step that it holds back.
  uint64_t held_since_ns() const {
    return passed_ < levels_.size() ? levels_[passed_].opening.time_ns : UINT64_MAX;
  }

  // The caller empties it.
  std::vector<CallStep>& selected() { return selected_; }

 private:
  struct Level {
    CallStep opening;
    uint64_t depth;  // among the chosen calls, from 1
  };

  bool IsWithinRoot(uint32_t function);
  uint64_t DepthOf(const CallStep& step);
  void SelectLeaf(const CallStep& exit);
  void Open(const CallStep& step);
  void Close(const CallStep& step);
  void PassOnLevels(size_t count);

  CallFilterOptions options_;
  uint64_t max_depth_;
  absl::flat_hash_map<uint32_t, bool> roots_;
  std::vector<Level> levels_;  // with a depth of 0 if outside, and above max_depth_ if too deep
  size_t passed_ = 0;          // levels that are dealt with
  uint64_t depth_of_last_closed_ = 0;
  absl::flat_hash_map<uint64_t, uint64_t> suspended_;  // the depths of calls that were passed on
  std::vector<CallStep> selected_;
};

}  // namespace weft
