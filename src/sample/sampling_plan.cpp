#include "sample/sampling_plan.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "base/clock.h"
#include "base/units.h"
#include "perfabi/sampled_registers.h"
#include "process/procfs.h"
#include "sample/tracepoints.h"

namespace weft {
namespace {

constexpr uint64_t kDefaultFrequency = 999;
constexpr uint64_t kShortestTimerPeriod = 10 * kMicrosecond;  // the kernel's limit
constexpr uint64_t kRecordOverhead = 2048;                    // registers and kernel frames
constexpr uint32_t kWakerStackCopy = 2048;

EventSpec CommonEvent(std::string_view name) { return *ParseEvent(name); }

Status CheckCounter(const EventSpec& event, CounterState state) {
  switch (state) {
    case CounterState::kCounts: break;
    case CounterState::kBusy: return ExplainOpenFailure(EBUSY, event.name);
    case CounterState::kDenied:
      return Failure("cannot sample {}: this user may not sample the kernel, where it happens; {}",
                     event.name, ParanoidRemedy(1));
    case CounterState::kAbsent:
      return Failure(
          "cannot sample {}: this machine has no such counter (most virtual machines have no PMU); "
          "use -e cpu-clock, or another from `weft list events`",
          event.name);
  }
  return Ok();
}

Result<std::vector<EventSpec>> ChooseEvents(const std::vector<std::string>& names,
                                            const SamplingMachine& machine) {
  if (names.empty()) {
    const EventSpec cycles = CommonEvent("cycles");
    const CounterState state = machine.probe(cycles);
    if (state == CounterState::kBusy) return CheckCounter(cycles, state);
    return std::vector{state == CounterState::kCounts ? cycles : CommonEvent("cpu-clock")};
  }
  std::vector<EventSpec> events;
  for (const std::string& name : names) {
    Result<EventSpec> parsed = ParseEvent(name);
    if (!parsed.ok() && MayNameTracepoints(name)) {
      WEFT_ASSIGN(std::vector<EventSpec> found, machine.find_tracepoints(name));
      for (EventSpec& event : found) {
        // Globs may overlap.
        if (std::ranges::count(events, event.name, &EventSpec::name) > 0) continue;
        events.push_back(std::move(event));
      }
      continue;
    }
    WEFT_ASSIGN(EventSpec event, std::move(parsed));
    if (std::ranges::find(events, event.name, &EventSpec::name) != events.end()) {
      return Misuse("the event {} is given twice; give it once", event.name);
    }
    events.push_back(std::move(event));
  }
  for (const EventSpec& event : events) WEFT_TRY(CheckCounter(event, machine.probe(event)));
  return events;
}

Status CheckRate(const SampleOptions& options, const std::vector<EventSpec>& events,
                 uint64_t max_frequency) {
  if (options.frequency && options.period) {
    return Misuse("-F and -c both set the rate; give one of them");
  }
  if (options.frequency && std::ranges::all_of(events, &EventSpec::IsTracepoint)) {
    return Misuse("-F does not apply to tracepoints; leave it out for every hit, or use -c");
  }
  if (options.frequency > max_frequency) {
    return Failure(
        "-F {0} is above this kernel's limit; write -F {1} or less, or run: sudo sysctl "
        "kernel.perf_event_max_sample_rate={0}",
        *options.frequency, max_frequency);
  }
  for (const EventSpec& event : events) {
    if (event.IsClock() && options.period.value_or(kShortestTimerPeriod) < kShortestTimerPeriod) {
      return Misuse(
          "-c counts nanoseconds for {}, whose timer needs {} or more; raise it, or use -F",
          event.name, kShortestTimerPeriod);
    }
  }
  return Ok();
}

// All slots lay out their records alike, so that a record can be read before its event is known.
perf_event_attr RecordingAttr(EventSpec event, const SamplingPlan& plan, Target::Kind target,
                              const KernelSupport& support) {
  event.kernel = event.kernel && support.kernel_samples;
  perf_event_attr attr = CountingAttr(event);
  if (support.lost_counts) attr.read_format |= kFormatLost;
  attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                     PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  if (!plan.layout.implied_period) attr.sample_type |= PERF_SAMPLE_PERIOD;
  if (plan.layout.has_payload) attr.sample_type |= PERF_SAMPLE_RAW;
  attr.sample_regs_user = kSampledRegisterMask;
  attr.exclude_callchain_user = 1;
  // Recent kernels refuse an ordinary user who asks for kernel frames, even of user-only samples.
  attr.exclude_callchain_kernel = attr.exclude_kernel;
  attr.sample_id_all = 1;
  attr.precise_ip = event.precision;
  attr.inherit = target == Target::Kind::kCommand || target == Target::Kind::kProcesses ? 1 : 0;
  attr.disabled = attr.enable_on_exec = target == Target::Kind::kCommand ? 1 : 0;
  return attr;
}

void WatchTasks(perf_event_attr& attr, const KernelSupport& support) {
  attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
  attr.build_id = support.build_ids ? 1 : 0;
}

EventSpec DummyEvent() { return {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}; }

void AddWatchers(SamplingPlan& plan, Target::Kind target, const KernelSupport& support) {
  if (target != Target::Kind::kThreads) WatchTasks(plan.slots.front().attr, support);
  const Target::Kind watched = Target{.kind = target}.IsTasks() ? Target::Kind::kProcesses : target;
  plan.slots.push_back({Slot::Role::kWatcher, RecordingAttr(DummyEvent(), plan, watched, support)});
  WatchTasks(plan.slots.back().attr, support);
}

// To switch quickly between relatives, the kernel swaps their inherited events. A uprobe's event
// still names its first owner, so that when one process ends, the other loses its uprobes. There is
// no swap if an event reads its count into samples, or if a fork left one behind.
perf_event_attr SwapPreventingAttr(const SamplingPlan& plan, Target::Kind target,
                                   const KernelSupport& support) {
  perf_event_attr attr = RecordingAttr(DummyEvent(), plan, target, support);
  if (support.inherited_reads) {
    attr.sample_type |= PERF_SAMPLE_READ;
  } else {
    attr.inherit = attr.inherit_thread = support.exec_removal ? 1 : 0;
  }
  return attr;
}

void AddSlots(SamplingPlan& plan, Target::Kind target, const KernelSupport& support) {
  const uint64_t frequency = plan.frequency;
  for (const EventSpec& event : plan.events) {
    if (event.IsClock() && event.user && !plan.clock_slot) {
      plan.clock_slot = plan.slots.size();
      plan.clock_period_ns = plan.period.value_or(kSecond / frequency);
    }
    perf_event_attr attr = RecordingAttr(event, plan, target, support);
    attr.sample_stack_user = static_cast<uint32_t>(plan.stack_size);
    attr.freq = plan.period || event.IsTracepoint() ? 0 : 1;
    attr.sample_period = plan.period.value_or(event.IsTracepoint() ? 1 : frequency);
    plan.slots.push_back({Slot::Role::kSampled, attr});
  }
  const bool all_software = std::ranges::all_of(plan.events, &EventSpec::IsSoftware);
  if (!plan.clock_slot && (plan.kernel_denied || !all_software)) {
    // It counts all CPU time, but samples only outside the kernel: the difference is kernel time.
    plan.clock_slot = plan.slots.size();
    plan.clock_period_ns =
        plan.kernel_denied ? kSecond / std::min(frequency, kDefaultFrequency) : 0;
    perf_event_attr attr = RecordingAttr(CommonEvent("cpu-clock"), plan, target, support);
    attr.sample_period = plan.clock_period_ns;
    plan.slots.push_back({Slot::Role::kClock, attr});
  }
}

void AddWaitSlots(SamplingPlan& plan, Target::Kind target, const KernelSupport& support) {
  const auto add = [&](Slot::Role role, const EventSpec& event) -> perf_event_attr& {
    perf_event_attr attr = RecordingAttr(event, plan, target, support);
    attr.sample_stack_user = static_cast<uint32_t>(plan.stack_size);
    attr.sample_period = 1;
    return plan.slots.emplace_back(Slot{role, attr}).attr;
  };
  add(Slot::Role::kSwitches, plan.peeks_at_waits ? DummyEvent() : CommonEvent("context-switches"))
      .context_switch = 1;
  if (!plan.waking) return;
  // A server wakes its clients as often as it waits, and most of these records are dropped.
  perf_event_attr& waking = add(Slot::Role::kWakings, *plan.waking);
  waking.sample_stack_user = std::min(waking.sample_stack_user, kWakerStackCopy);
  waking.exclude_callchain_kernel = 1;
}

std::optional<EventSpec> FindWaking(const SamplingMachine& machine) {
  if (!machine.support.kernel_samples) return std::nullopt;
  const Result<std::vector<EventSpec>> found = machine.find_tracepoints("sched:sched_waking");
  if (!found.ok() || machine.probe(found->front()) != CounterState::kCounts) return std::nullopt;
  return found->front();
}

uint64_t LargestDefaultRing(size_t cpu_count) {
  return std::clamp<uint64_t>(std::bit_floor((128 << 20) / cpu_count), 1 << 20, 16 << 20);
}

Status SizeRings(SamplingPlan& plan, const SampleOptions& options, size_t cpu_count) {
  const uint64_t record_size = plan.stack_size + kRecordOverhead;
  if (options.buffer_size) {
    plan.ring_size_is_required = true;
    plan.ring_size = std::bit_ceil(std::max<uint64_t>(*options.buffer_size, getpagesize()));
    if (plan.ring_size >= record_size) return Ok();
    return Misuse(
        "a buffer of {} cannot hold one sample with a {} stack; raise --buffer-size to "
        "{}K or more, or lower --stack-size",
        FormatSize(plan.ring_size), FormatSize(plan.stack_size), std::bit_ceil(record_size) >> 10);
  }
  // A tenth of a second of samples. A fixed period gives no rate to go by, so assume a high one.
  const bool is_irregular = plan.period || plan.layout.has_payload || plan.follows_waits;
  const uint64_t rate = is_irregular ? 10000 : plan.frequency;
  const uint64_t wanted = std::bit_ceil(record_size * plan.events.size() * rate / 10);
  plan.ring_size = std::clamp<uint64_t>(wanted, 1 << 20, LargestDefaultRing(cpu_count));
  return Ok();
}

Status CheckCpuWide(Target::Kind target, const KernelSupport& support) {
  if (Target{.kind = target}.IsTasks() || support.cpu_wide) return Ok();
  return Failure("--cgroup and --system-wide need privilege, as they see other users' work; {}",
                 ParanoidRemedy(0));
}

// "cpu-clock at 999 Hz, and 26 tracepoints at every hit"
std::string DescribeRates(const SamplingPlan& plan) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> parts;
  for (const bool tracepoints : {false, true}) {
    std::vector<std::string> names;
    std::string rate;
    for (const EventSpec& event : plan.events) {
      if (event.IsTracepoint() != tracepoints) continue;
      names.push_back(event.name);
      rate = plan.RateOf(event);
    }
    if (tracepoints && names.size() > kMostNamed) names = {Plural(names.size(), "tracepoint")};
    if (!names.empty()) parts.push_back(fmt::format("{} at {}", fmt::join(names, ", "), rate));
  }
  return fmt::format("{}", fmt::join(parts, ", and "));
}

}  // namespace

std::string SamplingPlan::RateOf(const EventSpec& event) const {
  if (event.IsTracepoint() && period.value_or(1) == 1) return "every hit";
  return period ? fmt::format("1 in {}", FormatCount(*period)) : fmt::format("{} Hz", frequency);
}

Result<SamplingMachine> ProbeSamplingMachine() {
  WEFT_ASSIGN(const KernelSupport support, ProbeKernel());
  return SamplingMachine{
      .support = support,
      .probe = [support](const EventSpec& event) { return ProbeCounter(event, support); },
      .find_tracepoints = FindTracepoints,
      .max_frequency = static_cast<uint64_t>(ReadPerfSetting("max_sample_rate").value_or(100000)),
      .cpu_count = OnlineCpus().size()};
}

Result<SamplingPlan> PlanSampling(const SampleOptions& options, Target::Kind target,
                                  const SamplingMachine& machine) {
  WEFT_TRY(CheckCpuWide(target, machine.support));
  SamplingPlan plan{.period = options.period,
                    .stack_size = options.stack_size.value_or(kDefaultStackCopy)};
  WEFT_ASSIGN(plan.events, ChooseEvents(options.events, machine));
  WEFT_TRY(CheckRate(options, plan.events, machine.max_frequency));
  plan.frequency = options.frequency.value_or(std::min(kDefaultFrequency, machine.max_frequency));
  plan.kernel_denied =
      !machine.support.kernel_samples && std::ranges::any_of(plan.events, &EventSpec::kernel);
  // Asked for its period, an event such as page-faults ignores a fixed one and samples every time.
  const auto counts_in_software = [](const EventSpec& e) { return e.IsSoftware() && !e.IsClock(); };
  if (plan.period > 1U && std::ranges::any_of(plan.events, counts_in_software)) {
    plan.layout.implied_period = plan.period;
  }
  plan.follows_waits = options.off_cpu;
  plan.peeks_at_waits = options.off_cpu && !machine.support.kernel_samples;
  if (options.off_cpu) plan.waking = FindWaking(machine);
  plan.layout.has_payload =
      plan.waking || std::ranges::any_of(plan.events, &EventSpec::IsTracepoint);
  AddSlots(plan, target, machine.support);
  if (options.off_cpu) AddWaitSlots(plan, target, machine.support);
  AddWatchers(plan, target, machine.support);
  WEFT_TRY(SizeRings(plan, options, machine.cpu_count));

  const bool fell_back = options.events.empty() && plan.events.front().IsClock();
  plan.summary = fmt::format("sampling {}{}{}", DescribeRates(plan),
                             fell_back ? " (this machine has no hardware counters)" : "",
                             options.off_cpu ? ", with every wait" : "");
  return plan;
}

Result<SamplingPlan> PlanTraps(std::vector<EventSpec> events, const TrapOptions& options,
                               Target::Kind target, const SamplingMachine& machine) {
  const KernelSupport& support = machine.support;
  WEFT_TRY(CheckCpuWide(target, support));
  SamplingPlan plan{
      .purpose = options.are_triggers ? Purpose::kTriggering : Purpose::kProbing,
      .of_one_program = options.of_one_program,
      .events = std::move(events),
      .period = 1,
      .layout = {.has_payload = true},
      .stack_size = std::min((options.stack_size + 7) & ~uint64_t{7}, kLargestStackCopy)};
  for (const EventSpec& event : plan.events) {
    perf_event_attr attr = RecordingAttr(event, plan, target, support);
    attr.sample_stack_user = static_cast<uint32_t>(plan.stack_size);
    attr.sample_period = 1;
    attr.wakeup_events = options.are_triggers ? 1 : 0;
    attr.remove_on_exec = plan.of_one_program && support.exec_removal ? 1 : 0;
    plan.slots.push_back({Slot::Role::kSampled, attr});
  }
  if (plan.of_one_program) {
    // The traps' own events are gone before they can tell of an exec.
    perf_event_attr attr = RecordingAttr(DummyEvent(), plan, target, support);
    attr.comm = attr.comm_exec = 1;
    plan.slots.push_back({Slot::Role::kKeeper, attr});
  }
  if (options.has_uprobes && plan.slots.front().attr.inherit != 0) {
    plan.slots.push_back({Slot::Role::kKeeper, SwapPreventingAttr(plan, target, support)});
    plan.may_lose_uprobes = !support.inherited_reads;
  }
  AddWatchers(plan, target, support);
  // Hits come at any rate. An ordinary user's locked memory must also do for other feeds.
  const uint64_t hits = support.kernel_samples ? 8192 : 1024;
  plan.ring_size = std::min(std::bit_ceil((plan.stack_size + 512) * hits),
                            LargestDefaultRing(machine.cpu_count));
  return plan;
}

SamplingPlan PlanHardwareTrace(const EventSpec& event, Target::Kind target,
                               const KernelSupport& support) {
  SamplingPlan plan{.purpose = Purpose::kBranches, .events = {event}};
  perf_event_attr trace = RecordingAttr(event, plan, target, support);
  trace.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  trace.sample_regs_user = 0;
  trace.sample_period = 1;
  // The trace is turned off for each snapshot, and so cannot be what tells of mappings.
  perf_event_attr watcher = RecordingAttr(DummyEvent(), plan, Target::Kind::kProcesses, support);
  WatchTasks(watcher, support);
  watcher.context_switch = 1;
  plan.slots = {{Slot::Role::kTrace, trace}, {Slot::Role::kWatcher, watcher}};
  return plan;
}

}  // namespace weft
