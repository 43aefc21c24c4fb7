#include "output/info_output.h"

#include <map>
#include <set>

#include "analysis/call_values.h"
#include "base/text.h"
#include "base/units.h"
#include "format/chunk.h"
#include "format/thread_state.h"
#include "format/trigger_kind.h"
#include "output/gaps.h"
#include "output/info_runs.h"
#include "output/json_writer.h"
#include "output/marker_report.h"
#include "output/origin_text.h"
#include "output/snapshots.h"

namespace weft {
namespace {

// Those that hold a frame; the rest were only mapped.
std::vector<const Module*> SeenModules(const Catalog& catalog) {
  std::vector<bool> seen(catalog.modules.size());
  for (const Frame& frame : catalog.frames) seen[Index(frame.module)] = true;
  std::vector<const Module*> modules;
  for (uint32_t id = 1; id < seen.size(); ++id) {
    if (seen[id]) modules.push_back(&catalog.modules[ModuleId{id}]);
  }
  return modules;
}

std::string DescribeCount(const EventKind& kind, uint64_t count) {
  const auto attribute = [&](const std::string& key, const std::string& before) {
    return kind.attributes.contains(key) ? before + kind.attributes.at(key) : "";
  };
  if (kind.type == kEnterType) return Plural(count, "call") + attribute("clock", "; clock: ");
  if (kind.type == kPauseType) return fmt::format("{} to {}", Plural(count, "pause"), kind.name);
  if (kind.type == kControlType)
    return fmt::format("{} of weft ctl {}", Plural(count, "use"), kind.name);
  if (kind.type == kTriggerType)
    return fmt::format("{} by {}", Plural(count, "trigger"), kind.name);
  if (IsWallClock(kind)) return "wall-clock, which is made of the states and samples";
  if (kind.type == kStateType) return fmt::format("{} to {}", Plural(count, "change"), kind.name);
  if (kind.type == kWakeupType) return fmt::format("{} by {}", Plural(count, "wakeup"), kind.name);
  if (kind.type == kProbeType) {
    return fmt::format("{} of {} (probe)", Plural(count, "hit"), kind.name);
  }
  if (kind.type == kMarkerType) {
    return fmt::format("{} of {} ({})", Plural(count, "hit"), kind.name,
                       kMarkerRoleNames[static_cast<size_t>(RoleOf(kind))]);
  }
  return fmt::format("{} of {}{}{}", Plural(count, kind.type), kind.name, attribute("rate", " at "),
                     attribute("start", "; time 0 is perf's "));
}

// What another tool wrote has no version of weft's, and nothing that shows it to be whole.
std::string DescribeFile(const RecordingInfo& info) {
  if (info.format_version == 0) return FormatSize(info.size_bytes) + ", imported";
  return fmt::format("{}, format version {}, {}", FormatSize(info.size_bytes), info.format_version,
                     info.complete ? "complete" : "incomplete");
}

// Each of perf's texts has its own. Merging adds the attribute "file".
std::string DescribeTimeZero(const Catalog& catalog) {
  std::string text;
  for (const EventKind& kind : catalog.kinds) {
    if (kind.type != kBranchesType || !kind.attributes.contains("start")) continue;
    text += (text.empty() ? "; time 0 is perf's " : ", ") + kind.attributes.at("start");
    if (kind.attributes.contains("file")) text += " in " + kind.attributes.at("file");
  }
  return text;
}

std::string DescribeBranches(const Catalog& catalog, const BranchCounts& counts) {
  return fmt::format("{} {}, {}{}", FormatCount(counts.branches),
                     counts.branches == 1 ? "branch" : "branches",
                     Plural(counts.decode_errors, "decode error"), DescribeTimeZero(catalog));
}

// Kinds that would read the same, as they differ only in their fields, share a line.
std::vector<std::string> DescribeCounts(const Catalog& catalog, const InfoCounts& counts) {
  std::vector<std::pair<const EventKind*, uint64_t>> sums;
  std::map<std::string, size_t> places;
  for (uint32_t id = 1; id < catalog.kinds.size(); ++id) {
    const EventKind& kind = catalog.kinds[KindId{id}];
    if (HoldsCallValues(kind)) continue;
    const auto [place, added] = places.try_emplace(DescribeCount(kind, 0), sums.size());
    if (added) sums.emplace_back(&kind, 0);
    sums[place->second].second += counts.by_kind[id];
  }
  std::vector<std::string> lines;
  lines.reserve(sums.size());
  for (const auto& [kind, count] : sums) {
    lines.push_back(kind->type == kBranchesType ? DescribeBranches(catalog, counts.branches)
                                                : DescribeCount(*kind, count));
  }
  return lines;
}

// A thread has a task for each source, and for each program that it runs.
size_t CountThreads(const Catalog& catalog) {
  std::set<ThreadKey> threads;
  for (uint32_t id = 1; id < catalog.tasks.size(); ++id) {
    if (!IsNoTask(catalog, TaskId{id})) threads.insert(ThreadKeyOf(catalog, TaskId{id}));
  }
  return threads.size();
}

// Without those that stand for a recording's process 0. Each source has its own entry for a
// process, and one may have missed its arguments.
std::vector<const Process*> KnownProcesses(const Catalog& catalog) {
  std::vector<const Process*> processes;
  using Key = std::tuple<decltype(Process::origin), decltype(Process::pid), std::string_view>;
  std::map<Key, size_t> latest;
  for (uint32_t id = 1; id < catalog.processes.size(); ++id) {
    const Process& process = catalog.processes[ProcessId{id}];
    const TaskId no_task = catalog.origins[process.origin].no_task;
    if (catalog.tasks[no_task].process == ProcessId{id}) continue;
    const Key key{process.origin, process.pid, process.name};
    if (const auto found = latest.find(key); found != latest.end()) {
      const Process*& listed = processes[found->second];
      if (listed->argv.empty() && !process.argv.empty()) listed = &process;
      if (process.argv.empty() || process.argv == listed->argv) continue;
    }
    latest[key] = processes.size();
    processes.push_back(&process);
  }
  return processes;
}

void WriteEvents(JsonWriter& json, const Catalog& catalog, const InfoCounts& counts) {
  std::map<std::string_view, uint64_t> by_type;
  json.Key("events").BeginArray();
  for (uint32_t id = 1; id < catalog.kinds.size(); ++id) {
    const EventKind& kind = catalog.kinds[KindId{id}];
    if (HoldsCallValues(kind)) continue;
    by_type[kind.type] += counts.by_kind[id];
    json.BeginObject();
    json.Key("type").String(kind.type);
    json.Key("name").String(kind.name);
    json.Key("count").Number(counts.by_kind[id]);
    json.Key("attributes").BeginObject();
    for (const auto& [key, value] : kind.attributes) json.Key(key).String(value);
    json.EndObject();
    json.EndObject();
  }
  json.EndArray();
  json.Key("counts").BeginObject();
  json.Key("samples").Number(by_type[kSampleType]);
  json.Key("calls").Number(by_type[kEnterType]);
  json.Key("markers").Number(by_type[kMarkerType]);
  json.Key("probe_hits").Number(by_type[kProbeType]);
  json.Key("pauses").Number(counts.pauses.count);
  json.Key("snapshots").Number(counts.snapshots.size());
  json.Key("branches").Number(counts.branches.branches);
  json.Key("call_branches").Number(counts.branches.call_branches);
  json.Key("decode_errors").Number(counts.branches.decode_errors);
  json.EndObject();
  WritePauses(json, counts.pauses);
}

}  // namespace

void PrintInfo(Printer& out, const Reader& reader, const InfoCounts& counts) {
  const RecordingInfo& info = reader.info();
  const Catalog& catalog = reader.catalog();
  const auto line = [&](std::string_view title, std::string_view text) {
    out.Print("{}{}\n", out.Styled(Style::kBold, fmt::format("{:<11}", title)), Printable(text));
  };
  line(info.files.empty() ? "File" : Plural(info.files.size(), "file"), DescribeFile(info));
  std::string_view title;
  for (const std::vector<std::string>& run : DescribeRuns(info)) {
    title = "Run";
    for (const std::string& text : run) line(std::exchange(title, ""), text);
  }
  title = "Snapshots";
  for (const uint64_t number : counts.snapshots) {
    line(std::exchange(title, ""),
         fmt::format("{}: {}", number, DescribeSnapshotTime(reader, number)));
    line("", "   trigger " + DescribeTrigger(reader, number));
  }
  title = "Events";
  for (const std::string& text : DescribeCounts(catalog, counts))
    line(std::exchange(title, ""), text);
  if (counts.pauses.count > 0) line("Pauses", DescribePauses(counts.pauses));
  line("Threads", FormatCount(CountThreads(catalog)));
  title = "Processes";
  for (const Process* process : KnownProcesses(catalog)) {
    line(std::exchange(title, ""),
         fmt::format("{}{} {}", OriginPrefix(catalog.origins[process->origin]), process->pid,
                     process->argv.empty() ? process->name + " (arguments unknown)"
                                           : ShellWords(process->argv)));
  }
  title = "Modules";
  for (const Module* module : SeenModules(catalog)) {
    line(std::exchange(title, ""),
         module->path + (module->build_id.empty() ? "" : "  " + Hex(module->build_id)));
  }
  if (info.gaps.gaps().empty()) line("Gaps", "none");
  PrintGapsAndFilters(out, info.gaps.gaps(), RecordingFilters(info), GapDetail::kAll);
}

void WriteInfoJson(Printer& out, const Reader& reader, const InfoCounts& counts) {
  const RecordingInfo& info = reader.info();
  const Catalog& catalog = reader.catalog();
  JsonWriter json(out);
  json.BeginObject();
  // What another tool wrote is read into the current format.
  json.Key("format_version")
      .Number(info.format_version != 0 ? info.format_version : kFormatVersion);
  json.Key("complete").Bool(info.complete);
  if (!info.runs.empty()) {
    json.Key("start_monotonic_ns").Number(info.runs.front().start_monotonic_ns);
    const uint64_t wall_ns = info.runs.front().start_wall_ns;
    if (wall_ns != 0) json.Key("start_wall_clock").String(WallClock(wall_ns));
  }
  WriteEvents(json, catalog, counts);
  WriteGapsAndFilters(json, info);
  WriteRuns(json, info);
  WriteSnapshots(json, reader, counts.snapshots);
  json.Key("processes").BeginArray();
  for (const Process* process : KnownProcesses(catalog)) {
    json.BeginObject();
    WriteOrigin(json, catalog.origins[process->origin]);
    json.Key("pid").Number(process->pid);
    json.Key("name").String(process->name);
    if (!process->argv.empty()) json.Key("argv").Strings(process->argv);
    json.EndObject();
  }
  json.EndArray();
  json.Key("modules").BeginArray();
  for (const Module* module : SeenModules(catalog)) {
    json.BeginObject();
    json.Key("path").String(module->path);
    if (!module->build_id.empty()) json.Key("build_id").String(Hex(module->build_id));
    json.EndObject();
  }
  json.EndArray();
  json.EndObject();
  json.EndLine();
}

}  // namespace weft
