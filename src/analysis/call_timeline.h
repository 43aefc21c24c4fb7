#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <optional>

#include "analysis/track_walk.h"

namespace weft {

// One thread's steps, for listing. It looks ahead to learn whether a call that was left is resumed,
// and yields a kExit for one that is not. It never yields a kAbandon or a kUnentered.
class CallTimeline {
 public:
  static constexpr size_t kUsualLookahead = 1 << 16;

  // After `lookahead` steps, the likeliest ending stands.
  CallTimeline(Reader& reader, const CallTrack& track, const CallSelection& selection,
               size_t lookahead = kUsualLookahead);

  bool done() const { return steps_.empty() && walk_.done(); }
  uint64_t next_time_ns() const {
    return steps_.empty() ? walk_.next_time_ns() : steps_.front().step.time_ns;
  }
  size_t MemorySize() const { return walk_.MemorySize() + steps_.size() * sizeof(Held); }

  // The next step; or nothing, having read on.
  std::optional<CallStep> Advance();

  // Of the step that Advance last gave, from 0.
  size_t depth() const { return depth_; }

 private:
  struct Held {
    CallStep step;
    bool settled = true;
  };

  void Hold(const CallStep& step);

  TrackWalk walk_;
  size_t lookahead_;
  std::deque<Held> steps_;                          // never moves them
  absl::flat_hash_map<uint64_t, Held*> unsettled_;  // by call
  size_t open_levels_ = 0;
  size_t depth_ = 0;
};

}  // namespace weft
