#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/duration_histogram.h"
#include "analysis/rows.h"
#include "pairing/call_step.h"

namespace weft {

// Sums steps by group, one thread after another. It keeps no tree.
class CallTotals {
 public:
  CallTotals(size_t groups, std::span<const uint32_t> group_of_frame);
  CallTotals(const CallTotals&) = delete;

  [[gnu::always_inline]] void operator()(const CallStep& step) {
    Sums& sums = *sums_of_frame_[step.function];
    if (step.opens()) {
      Charge(step.time_ns);
      callers_.push_back(running_);
      running_ = &sums;
      // Of nested calls in one group, only the outermost adds its end less its start.
      sums.total_ns -= sums.open++ == 0 ? step.time_ns : 0;
      sums.calls += step.kind == StepKind::kEnter && !step.began_earlier ? 1 : 0;
    } else if (step.closes()) {
      Charge(step.time_ns);
      running_ = callers_.back();
      callers_.pop_back();
      sums.total_ns += --sums.open == 0 ? step.time_ns : 0;
    } else if (step.kind == StepKind::kUntimed) {
      ++sums.untimed;
    }
    if (step.kind == StepKind::kExit || step.kind == StepKind::kAbandon) {
      sums.durations.Add(step.duration_ns);
    }
  }

  CallStats StatsOf(size_t group) const;

 private:
  struct Sums {
    uint64_t self_ns = 0;
    uint64_t total_ns = 0;
    uint64_t calls = 0;
    uint64_t open = 0;
    DurationHistogram durations;
    uint64_t untimed = 0;
  };

  void Charge(uint64_t time_ns) {
    running_->self_ns += time_ns - charged_until_ns_;
    charged_until_ns_ = time_ns;
  }

  std::vector<Sums> sums_;
  std::vector<Sums*> sums_of_frame_;
  Sums outside_;  // takes the time between outermost calls
  Sums* running_ = &outside_;
  std::vector<Sums*> callers_;
  uint64_t charged_until_ns_ = 0;
};

}  // namespace weft
