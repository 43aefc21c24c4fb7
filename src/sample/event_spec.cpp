#include "sample/event_spec.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "sample/pfm_events.h"

namespace weft {
namespace {

struct CommonEvent {
  std::string_view name;
  std::string_view alias;
  uint32_t type;
  uint64_t config;
  std::string_view description;
};

constexpr uint32_t kHardware = PERF_TYPE_HARDWARE;
constexpr uint32_t kSoftware = PERF_TYPE_SOFTWARE;

constexpr auto kCommonEvents = std::to_array<CommonEvent>({
    {"cycles", "cpu-cycles", kHardware, PERF_COUNT_HW_CPU_CYCLES, "CPU cycles"},
    {"instructions", "", kHardware, PERF_COUNT_HW_INSTRUCTIONS, "instructions completed"},
    {"cache-references", "", kHardware, PERF_COUNT_HW_CACHE_REFERENCES,
     "last-level cache accesses"},
    {"cache-misses", "", kHardware, PERF_COUNT_HW_CACHE_MISSES, "last-level cache misses"},
    {"branches", "branch-instructions", kHardware, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
     "branches completed"},
    {"branch-misses", "", kHardware, PERF_COUNT_HW_BRANCH_MISSES, "mispredicted branches"},
    {"bus-cycles", "", kHardware, PERF_COUNT_HW_BUS_CYCLES, "bus cycles"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", kHardware,
     PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "cycles spent waiting for instructions"},
    {"stalled-cycles-backend", "idle-cycles-backend", kHardware,
     PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "cycles spent waiting for data or units"},
    {"ref-cycles", "", kHardware, PERF_COUNT_HW_REF_CPU_CYCLES, "cycles at the nominal frequency"},
    {"cpu-clock", "", kSoftware, PERF_COUNT_SW_CPU_CLOCK, "CPU time, by a timer"},
    {"task-clock", "", kSoftware, PERF_COUNT_SW_TASK_CLOCK, "the thread's CPU time, by a timer"},
    {"page-faults", "faults", kSoftware, PERF_COUNT_SW_PAGE_FAULTS, "page faults"},
    {"minor-faults", "", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MIN,
     "page faults served from memory"},
    {"major-faults", "", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MAJ, "page faults that needed I/O"},
    {"context-switches", "cs", kSoftware, PERF_COUNT_SW_CONTEXT_SWITCHES, "switches off the CPU"},
    {"cpu-migrations", "migrations", kSoftware, PERF_COUNT_SW_CPU_MIGRATIONS, "moves between CPUs"},
    {"alignment-faults", "", kSoftware, PERF_COUNT_SW_ALIGNMENT_FAULTS,
     "unaligned accesses fixed up"},
    {"emulation-faults", "", kSoftware, PERF_COUNT_SW_EMULATION_FAULTS, "instructions emulated"},
});

std::optional<EventSpec> FindEvent(std::string_view name) {
  if (name.empty()) return std::nullopt;
  for (const CommonEvent& event : kCommonEvents) {
    if (name == event.name || name == event.alias) {
      return EventSpec{.name = std::string(event.name), .type = event.type, .config = event.config};
    }
  }
  if (name.starts_with('r')) {
    if (const auto code =
            ParseInteger<uint64_t>(name.substr(name.starts_with("r0x") ? 3 : 1), 16)) {
      return EventSpec{.name = std::string(name), .type = PERF_TYPE_RAW, .config = *code};
    }
  }
  return FindPfmEvent(std::string(name));
}

}  // namespace

bool EventSpec::IsSoftware() const { return type == kSoftware || IsTracepoint(); }
bool EventSpec::IsTracepoint() const { return type == PERF_TYPE_TRACEPOINT; }

bool EventSpec::IsClock() const {
  return type == kSoftware &&
         (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);
}

bool EventSpec::MeasuresTime() const {
  return IsClock() || (type == kHardware && (config == PERF_COUNT_HW_CPU_CYCLES ||
                                             config == PERF_COUNT_HW_REF_CPU_CYCLES));
}

bool EventSpec::HappensOnlyInKernel() const {
  return !user || IsTracepoint() ||
         (type == kSoftware &&
          (config == PERF_COUNT_SW_CONTEXT_SWITCHES || config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

Result<EventSpec> ParseEvent(std::string_view text) {
  std::string_view name = text;
  std::string_view modifiers;
  const size_t colon = text.rfind(':');
  if (colon != std::string_view::npos &&
      text.find_first_not_of("ukp", colon + 1) == std::string_view::npos) {
    name = text.substr(0, colon);
    modifiers = text.substr(colon + 1);
  }
  std::optional<EventSpec> event = FindEvent(name);
  if (!event) {
    std::vector<std::string> known;
    known.reserve(kCommonEvents.size());
    for (const CommonEvent& common : kCommonEvents) known.emplace_back(common.name);
    return Misuse("unknown event '{}'{}; `weft list events` shows what can be sampled", text,
                  SuggestNearest(name, known));
  }
  const auto count = [&](char letter) { return std::ranges::count(modifiers, letter); };
  if (count('u') + count('k') > 0) {
    event->user = count('u') > 0;
    event->kernel = count('k') > 0;
  }
  if (count('p') > 0) event->precision = std::min<unsigned>(count('p'), 3);
  if (!modifiers.empty()) event->name += text.substr(colon);
  return *event;
}

bool MayNameTracepoints(std::string_view text) {
  const size_t colon = text.find(':');
  return colon != std::string_view::npos && colon == text.rfind(':') &&
         text.find_first_not_of("ukp", colon + 1) != std::string_view::npos &&
         !FindEvent(text.substr(0, colon));
}

std::vector<EventDescription> DescribeEvents() {
  std::vector<EventDescription> events;
  events.reserve(kCommonEvents.size());
  for (const CommonEvent& event : kCommonEvents) {
    events.push_back({std::string(event.name), event.type == kHardware ? "hardware" : "software",
                      std::string(event.description)});
  }
  std::ranges::move(DescribePfmEvents(), std::back_inserter(events));
  return events;
}

}  // namespace weft
