#include "analysis/event_filter.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "analysis/call_values.h"
#include "analysis/labels.h"
#include "base/units.h"
#include "format/origin.h"
#include "format/standard_kinds.h"
#include "format/trigger_kind.h"

namespace weft {
namespace {

bool Allows(const std::vector<int>& wanted, int id) {
  return wanted.empty() || std::ranges::find(wanted, id) != wanted.end();
}

// What any of the patterns selects.
template <typename Select>
Result<std::vector<bool>> SelectAny(const std::vector<Pattern>& patterns, size_t count,
                                    Select select) {
  std::vector<bool> any(count, patterns.empty());
  for (const Pattern& pattern : patterns) {
    WEFT_ASSIGN(const std::vector<bool> selected, select(pattern));
    for (size_t i = 0; i < count; ++i) any[i] = any[i] || selected[i];
  }
  return any;
}

template <typename Rows, typename Member>
Status CheckIds(const std::vector<int>& ids, const Rows& rows, Member id_of,
                std::string_view noun) {
  for (const int id : ids) {
    if (std::ranges::find(rows, id, id_of) != rows.end()) continue;
    return Failure(
        "the recording has no events of {0} {1}; `weft report --by {0}` lists those that "
        "it has",
        noun, id);
  }
  return Ok();
}

Result<std::vector<bool>> SelectStacks(const std::vector<Pattern>& patterns,
                                       const Catalog& catalog) {
  std::vector<bool> stacks(catalog.stacks.size(), patterns.empty());
  if (patterns.empty()) return stacks;
  const Labels labels(catalog, Labels::By::kFunction, true);
  const auto select = [&](const Pattern& pattern) { return labels.Select(pattern); };
  WEFT_ASSIGN(const std::vector<bool> functions, SelectAny(patterns, labels.size(), select));
  for (uint32_t id = 1; id < stacks.size(); ++id) {
    const StackNode& node = catalog.stacks[StackId{id}];
    stacks[id] =
        stacks[Index(node.caller)] ||
        std::ranges::any_of(labels.Of(node.frame), [&](uint32_t f) { return functions[f]; });
  }
  return stacks;
}

// By KindId.
Result<std::vector<bool>> SelectMarkerKinds(const FilterOptions& options, const Catalog& catalog) {
  if (!options.markers.empty() && options.no_markers) {
    return Misuse("--marker and --no-markers contradict each other; leave one out");
  }
  std::vector<PatternCandidate> names;
  for (const EventKind& kind : catalog.kinds) {
    if (kind.type == kMarkerType)
      names.push_back({.name = kind.name, .module_path = ModuleOf(kind)});
  }
  if (names.empty() && !options.markers.empty()) {
    return Failure("the recording has no markers; record them with weft record --markers");
  }
  const auto select = [&](const Pattern& p) { return p.Select(names, "marker in the recording"); };
  WEFT_ASSIGN(const std::vector<bool> chosen, SelectAny(options.markers, names.size(), select));
  std::vector<bool> kinds;
  size_t next = 0;
  for (const EventKind& kind : catalog.kinds) {
    kinds.push_back(kind.type == kMarkerType && chosen[next] && !options.no_markers);
    if (kind.type == kMarkerType) ++next;
  }
  return kinds;
}

// By KindId. A probe's name is its PLACE as it was written, which may have an @LIB of its own.
Result<std::vector<bool>> SelectProbeKinds(const FilterOptions& options, const Catalog& catalog) {
  if (!options.probes.empty() && options.no_probes) {
    return Misuse("--probe and --no-probes contradict each other; leave one out");
  }
  std::vector<uint32_t> ids;
  std::vector<PatternCandidate> names;
  for (uint32_t id = 0; id < catalog.kinds.size(); ++id) {
    const EventKind& kind = catalog.kinds[KindId{id}];
    if (kind.type != kProbeType) continue;
    ids.push_back(id);
    const std::string_view place = kind.name;
    names.push_back({.name = place.substr(0, place.rfind('@')), .module_path = ModuleOf(kind)});
  }
  if (names.empty() && !options.probes.empty()) {
    return Failure("the recording has no probe hits; record them with weft record --probe");
  }
  const auto select = [&](const Pattern& pattern) -> Result<std::vector<bool>> {
    std::vector<bool> same(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      same[i] = catalog.kinds[KindId{ids[i]}].name == pattern.text();
    }
    if (std::ranges::count(same, true) > 0) return same;
    return pattern.Select(names, "probe in the recording");
  };
  WEFT_ASSIGN(const std::vector<bool> chosen, SelectAny(options.probes, names.size(), select));
  std::vector<bool> kinds(catalog.kinds.size());
  for (size_t i = 0; i < ids.size(); ++i) kinds[ids[i]] = chosen[i] && !options.no_probes;
  return kinds;
}

// Adds each task that has the key of a chosen one.
template <typename KeyOf>
std::vector<bool> WithFellows(const std::vector<bool>& tasks, KeyOf key_of) {
  absl::flat_hash_set<decltype(key_of(TaskId{}))> keys;
  for (uint32_t id = 0; id < tasks.size(); ++id) {
    if (tasks[id]) keys.insert(key_of(TaskId{id}));
  }
  std::vector<bool> all(tasks.size());
  for (uint32_t id = 0; id < all.size(); ++id) all[id] = keys.contains(key_of(TaskId{id}));
  return all;
}

}  // namespace

std::vector<bool> WholeThreads(const std::vector<bool>& tasks, const Catalog& catalog) {
  return WithFellows(tasks, [&](TaskId id) { return ThreadKeyOf(catalog, id); });
}

bool IsSameEvent(const Catalog& catalog, KindId first, KindId second) {
  const EventKind& kind = catalog.kinds[first];
  return first == second ||
         (kind.type == catalog.kinds[second].type && kind.name == catalog.kinds[second].name);
}

bool HasKindOfType(const Catalog& catalog, std::string_view type) {
  return std::ranges::find(catalog.kinds, type, &EventKind::type) != catalog.kinds.end();
}

Result<std::vector<bool>> SelectTasks(const FilterOptions& options, const Catalog& catalog) {
  WEFT_TRY(CheckIds(options.pids, catalog.processes, &Process::pid, "process"));
  WEFT_TRY(CheckIds(options.tids, catalog.tasks, &Task::tid, "thread"));
  std::vector<PatternCandidate> names;
  for (const Task& task : catalog.tasks) names.push_back({.name = task.name});
  const auto select = [&](const Pattern& p) { return p.Select(names, "thread in the recording"); };
  WEFT_ASSIGN(std::vector<bool> tasks, SelectAny(options.threads, names.size(), select));
  for (uint32_t id = 0; id < tasks.size(); ++id) {
    const Task& task = catalog.tasks[TaskId{id}];
    tasks[id] = tasks[id] && Allows(options.tids, task.tid) &&
                Allows(options.pids, catalog.processes[task.process].pid);
  }
  return tasks;
}

void FilterOptions::DeclareForCalls(Options& options) {
  options.Parsed("--depth", "N", "only calls up to N levels deep, counted from --function", depth,
                 [](std::string_view text) { return ParseCount(text, 1, UINT32_MAX); });
  options.Parsed("--min-time", "D", "only calls that took at least this long, as in 10us",
                 min_time_ns, ParseDuration);
}

void FilterOptions::DeclareSnapshot(Options& options) {
  options.Parsed("--snapshot", "K", "only this snapshot of weft record --window, counted from 1",
                 snapshot, [](std::string_view text) { return ParseCount(text, 1, UINT32_MAX); });
}

TimeRange FilterOptions::TimeOfCalls() const {
  return {std::max(time.from_ns, snapshot_time.from_ns), std::min(time.to_ns, snapshot_time.to_ns)};
}

// An event at the very start of a snapshot is of the one before.
TimeRange FilterOptions::TimeOfEvents() const {
  TimeRange range = TimeOfCalls();
  if (range.from_ns == snapshot_time.from_ns && range.from_ns > 0) ++range.from_ns;
  return range;
}

void FilterOptions::Declare(Options& options, std::string_view cpu_names) {
  options.Heading("Filters");
  DeclareSnapshot(options);
  options.Parsed("--from", "D", "only from this long after the start, as in 1.5s", time.from_ns,
                 ParseDuration);
  options.Parsed("--to", "D", "only up to this long after the start", time.to_ns, ParseDuration);
  options.Ids("--pid", "PID,...", "only these processes", pids, 0);
  options.Ids("--tid", "TID,...", "only these threads", tids, 0);
  options.Add("--thread", "PATTERN", "only threads with such a name", AddPatternTo(threads));
  options.Add("--function", "PATTERN",
              "only stacks with such a function, or what is within its calls",
              AddPatternTo(functions));
  options.Add("--marker,--markers", "PATTERN", "of the markers, only these", AddPatternTo(markers));
  options.Flag("--no-markers", "leave out the markers", no_markers);
  options.Add("--probe,--probes", "PATTERN", "of the probes, only these", AddPatternTo(probes));
  options.Flag("--no-probes", "leave out the probes", no_probes);
  options.Ids(cpu_names, "N,...", "only these CPUs", cpus, 0);
}

std::vector<std::string> FilterOptions::Describe() const {
  std::vector<std::string> filters;
  if (snapshot) filters.push_back(fmt::format("snapshot {}", *snapshot));
  if (time.from_ns > 0) filters.push_back("from " + FormatDuration(time.from_ns));
  if (time.to_ns < UINT64_MAX) filters.push_back("up to " + FormatDuration(time.to_ns));
  if (!pids.empty()) filters.push_back(fmt::format("pid {}", fmt::join(pids, ",")));
  if (!tids.empty()) filters.push_back(fmt::format("tid {}", fmt::join(tids, ",")));
  if (!cpus.empty()) filters.push_back(fmt::format("CPU {}", fmt::join(cpus, ",")));
  for (const Pattern& pattern : threads) filters.push_back("thread " + pattern.text());
  for (const Pattern& pattern : functions) filters.push_back("stacks with " + pattern.text());
  for (const Pattern& pattern : markers) filters.push_back("markers named " + pattern.text());
  if (no_markers) filters.emplace_back("no markers");
  for (const Pattern& pattern : probes) filters.push_back("probes named " + pattern.text());
  if (no_probes) filters.emplace_back("no probes");
  if (depth) filters.push_back(fmt::format("calls to depth {}", *depth));
  if (min_time_ns > 0) filters.push_back("calls of at least " + FormatDuration(min_time_ns));
  return filters;
}

EventFilter::Rule EventFilter::RuleOfOther(const EventKind& kind) {
  if (HoldsCallValues(kind)) return Rule::kNever;
  if (kind.type == kPauseType) return Rule::kPause;
  return kind.type == kControlType ? Rule::kControl : Rule::kSample;
}

Result<EventFilter> EventFilter::Create(const FilterOptions& options, const Catalog& catalog,
                                        KindId only, bool has_calls) {
  if (options.time.from_ns > options.time.to_ns) return Misuse("--from is after --to; swap them");
  EventFilter filter;
  WEFT_ASSIGN(filter.tasks_, SelectTasks(options, catalog));
  WEFT_ASSIGN(filter.stacks_, SelectStacks(options.functions, catalog));
  filter.threads_ = WholeThreads(filter.tasks_, catalog);
  filter.processes_ =
      WithFellows(filter.tasks_, [&](TaskId id) { return ThreadKeyOf(catalog, id).process(); });
  filter.cpus_ = options.cpus;
  filter.time_ = options.TimeOfEvents();

  WEFT_ASSIGN(const std::vector<bool> markers, SelectMarkerKinds(options, catalog));
  WEFT_ASSIGN(const std::vector<bool> probes, SelectProbeKinds(options, catalog));
  filter.stackless_can_pass_ = has_calls || options.functions.empty();
  const bool markers_can_pass = options.cpus.empty() && filter.stackless_can_pass_;
  const auto rule_of = [&](KindId id) {
    const std::string& type = catalog.kinds[id].type;
    if (type == kTriggerType) return Rule::kTrigger;
    if (only != KindId{} && !IsSameEvent(catalog, id, only)) return Rule::kNever;
    if (type == kMarkerType) {
      return markers[Index(id)] && markers_can_pass ? Rule::kMarker : Rule::kNever;
    }
    if (type == kProbeType) return probes[Index(id)] ? Rule::kProbe : Rule::kNever;
    return RuleOfOther(catalog.kinds[id]);
  };
  for (uint32_t id = 0; id < catalog.kinds.size(); ++id)
    filter.rules_.push_back(rule_of(KindId{id}));
  return filter;
}

bool EventFilter::AcceptsOther(const Event& event) const {
  const Rule rule = rules_[Index(event.kind)];
  if (rule == Rule::kPause) return processes_[Index(event.task)];
  if (rule == Rule::kProbe) {
    return threads_[Index(event.task)] && Allows(cpus_, static_cast<int>(event.cpu)) &&
           (event.stack == kEmptyStack ? stackless_can_pass_ : stacks_[Index(event.stack)]);
  }
  if (rule != Rule::kSample) return rule == Rule::kControl || rule == Rule::kTrigger;
  return AcceptsAsSample(event);
}

bool EventFilter::AcceptsAsSample(const Event& event) const {
  return tasks_[Index(event.task)] && stacks_[Index(event.stack)] &&
         Allows(cpus_, static_cast<int>(event.cpu));
}

}  // namespace weft
