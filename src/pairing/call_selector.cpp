#include "pairing/call_selector.h"

#include <algorithm>

namespace weft {

CallSelector::CallSelector(CallFilterOptions options)
    : options_(std::move(options)), max_depth_(options_.depth.value_or(UINT64_MAX)) {}

void CallSelector::operator()(const CallStep& step) {
  if (step.opens()) return Open(step);
  if (step.closes()) return Close(step);
  if (step.kind == StepKind::kAbandon) {
    // Only its verdict matters, so it takes no place in time.
    if (suspended_.erase(step.call) > 0) selected_.push_back(step);
    return;
  }
  if (step.kind == StepKind::kUntimed && options_.min_time_ns > 0) return;
  if (step.kind != StepKind::kLoss && DepthOf(step) - 1 >= max_depth_) return;
  PassOnLevels(levels_.size());
  selected_.push_back(step);
}

void CallSelector::Advance(uint64_t time_ns) {
  size_t count = passed_;
  while (count < levels_.size() &&
         time_ns - std::min(time_ns, levels_[count].opening.time_ns) >= options_.min_time_ns) {
    ++count;
  }
  PassOnLevels(count);
}

bool CallSelector::IsWithinRoot(uint32_t function) {
  if (!options_.within) return true;
  const auto [known, added] = roots_.try_emplace(function);
  if (added) known->second = options_.within(function);
  return known->second;
}

uint64_t CallSelector::DepthOf(const CallStep& step) {
  if (!levels_.empty() && levels_.back().depth > 0) return levels_.back().depth + 1;
  // The target of a tail call does the rest of its caller's work.
  if (step.tail_called && depth_of_last_closed_ > 0) return depth_of_last_closed_;
  return IsWithinRoot(step.function) ? 1 : 0;
}

void CallSelector::SelectLeaf(const CallStep& exit) {
  if (DepthOf(exit) - 1 >= max_depth_) return;
  PassOnLevels(levels_.size());
  CallStep& entry = selected_.emplace_back(exit);
  entry.kind = StepKind::kEnter;
  entry.time_ns -= std::exchange(entry.duration_ns, 0);
  selected_.push_back(exit);
}

void CallSelector::Open(const CallStep& step) {
  Level level{step, DepthOf(step)};
  if (step.kind == StepKind::kResume) {
    if (const auto known = suspended_.find(step.call); known != suspended_.end()) {
      level.depth = known->second;
    } else {
      level.opening.kind = StepKind::kEnter;
      level.opening.began_earlier = true;
    }
  }
  levels_.push_back(level);
  // Nothing shows a call that began before the join to be short.
  if (options_.min_time_ns == 0 || (step.joined && step.kind == StepKind::kEnter)) {
    PassOnLevels(levels_.size());
  }
}

void CallSelector::Close(const CallStep& step) {
  const Level& level = levels_.back();
  if (level.depth - 1 < max_depth_) {
    // A short turn of a call that is known already is of no interest, unless it is the last.
    const bool known = level.opening.kind == StepKind::kResume;
    const uint64_t length_ns = known ? step.time_ns - level.opening.time_ns : step.duration_ns;
    if (passed_ == levels_.size() || length_ns >= options_.min_time_ns ||
        step.ending == Ending::kKilled || (known && step.kind == StepKind::kExit)) {
      PassOnLevels(levels_.size());
      selected_.push_back(step);
      if (step.kind == StepKind::kSuspend) {
        suspended_[step.call] = level.depth;
      } else if (known) {
        suspended_.erase(step.call);
      }
    }
  }
  depth_of_last_closed_ = level.depth;
  levels_.pop_back();
  passed_ = std::min(passed_, levels_.size());
}

void CallSelector::PassOnLevels(size_t count) {
  for (; passed_ < count; ++passed_) {
    const Level& level = levels_[passed_];
    if (level.depth - 1 < max_depth_) selected_.push_back(level.opening);
  }
}

}  // namespace weft
