// Options, checked against the machine and turned into the events that are to be opened.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "sample/event_spec.h"
#include "sample/perf_event.h"
#include "sample/sample_options.h"
#include "source/target.h"

namespace weft {

// One perf event, which is opened for each thread and CPU.
struct Slot {
  enum class Role : uint8_t {
    kSampled,  // an event that the user asked for; these come first, in the order given
    kClock,    // measures the CPU time that those should have covered
    kWatcher,  // sees forks and mappings: for --tid, and once sampling has been stopped
  };

  Role role = Role::kSampled;
  perf_event_attr attr{};
};

struct SamplingPlan {
  std::vector<EventSpec> events;
  std::vector<Slot> slots;
  std::optional<size_t> clock_slot;
  uint64_t clock_period_ns = 0;            // between its samples; zero if it takes none
  std::optional<uint64_t> period;          // from -c
  std::optional<uint64_t> implied_period;  // the same, if samples cannot state their own
  uint64_t stack_size = 0;
  uint64_t ring_size = 0;
  bool ring_size_is_required = false;
  bool kernel_denied = false;  // the events would cover the kernel if this user were allowed to
  std::string rate;            // for people
  std::string summary;
};

struct SamplingMachine {
  KernelSupport support;
  std::function<CounterState(const EventSpec&)> probe;
  uint64_t max_frequency = 0;
  size_t cpu_count = 1;
};

Result<SamplingMachine> ProbeSamplingMachine();

Result<SamplingPlan> PlanSampling(const SampleOptions& options, Target::Kind target,
                                  const SamplingMachine& machine);

}  // namespace weft
