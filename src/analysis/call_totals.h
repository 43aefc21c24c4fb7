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
      // A resumed call brings time that was charged already, and will be again when it closes.
      if (step.duration_ns > 0) Charge(sums, -step.duration_ns);
      sums.calls += step.counts_as_call() ? 1 : 0;
      sums.joined += step.joined && step.kind == StepKind::kEnter ? 1 : 0;
      ++sums.open;
      open_.push_back(&sums);
    } else if (step.closes()) {
      open_.pop_back();
      --sums.open;
      Charge(sums, step.duration_ns);
    } else if (step.kind == StepKind::kUntimed) {
      ++(step.joined ? sums.joined : sums.untimed);
    }
    if ((step.kind == StepKind::kExit || step.kind == StepKind::kAbandon) && !step.joined) {
      sums.durations.Add(step.duration_ns);
    }
  }

  [[gnu::always_inline]] void Leaf(const CallStep& exit) {
    Sums& sums = *sums_of_frame_[exit.function];
    ++sums.calls;
    Charge(sums, exit.duration_ns);
    sums.durations.Add(exit.duration_ns);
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
    uint64_t joined = 0;
  };

  // For a call that is not open. Sums wrap around, and come right once every call has closed.
  void Charge(Sums& sums, uint64_t ns) {
    sums.self_ns += ns;
    sums.total_ns += sums.open == 0 ? ns : 0;
    open_.back()->self_ns -= ns;
  }

  std::vector<Sums> sums_;
  std::vector<Sums*> sums_of_frame_;
  Sums outside_;  // the caller of outermost calls
  std::vector<Sums*> open_ = {&outside_};
};

}  // namespace weft
