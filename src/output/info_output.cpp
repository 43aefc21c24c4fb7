#include "output/info_output.h"

#include <array>
#include <ctime>
#include <map>
#include <set>

#include "analysis/call_values.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "output/gaps.h"
#include "output/json_writer.h"
#include "output/marker_report.h"

namespace weft {
namespace {

// RFC 3339, in UTC.
std::string WallClock(uint64_t ns) {
  const auto seconds = static_cast<time_t>(ns / kSecond);
  tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  strftime(text.data(), text.size(), "%FT%T", &parts);
  return fmt::format("{}.{:06}Z", text.data(), ns % kSecond / kMicrosecond);
}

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
  if (kind.type == kProbeType) {
    return fmt::format("{} of {} (probe)", Plural(count, "hit"), kind.name);
  }
  if (kind.type == kMarkerType) {
    return fmt::format("{} of {} ({})", Plural(count, "hit"), kind.name,
                       kMarkerRoleNames[static_cast<size_t>(RoleOf(kind))]);
  }
  return fmt::format("{} of {}{}", Plural(count, kind.type), kind.name, attribute("rate", " at "));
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
  for (const auto& [kind, count] : sums) lines.push_back(DescribeCount(*kind, count));
  return lines;
}

// A thread has a task for each source, and for each program that it runs.
size_t CountThreads(const Catalog& catalog) {
  std::set<std::pair<int, int>> threads;
  for (uint32_t id = 1; id < catalog.tasks.size(); ++id) {
    const Task& task = catalog.tasks[TaskId{id}];
    threads.emplace(catalog.processes[task.process].pid, task.tid);
  }
  return threads.size();
}

void WriteRun(JsonWriter& json, const Run& run) {
  json.BeginObject();
  json.Key("target").String(run.target);
  json.Key("arguments").Strings(run.arguments);
  json.Key("start_monotonic_ns").Number(run.start_monotonic_ns);
  json.Key("start_wall_clock").String(WallClock(run.start_wall_ns));
  json.Key("duration_ns").Number(run.duration_ns);
  json.Key("finished").Bool(run.finished);
  json.Key("weft_version").String(run.weft_version);
  json.Key("host").String(run.host);
  json.Key("kernel").String(run.kernel);
  json.Key("machine").String(run.machine);
  json.EndObject();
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
  line("File", fmt::format("{}, format version {}, {}", FormatSize(info.size_bytes),
                           info.format_version, info.complete ? "complete" : "incomplete"));
  for (const Run& run : info.runs) {
    line("Run", run.target);
    line("",
         fmt::format("{} from {}", FormatDuration(run.duration_ns), WallClock(run.start_wall_ns)));
    line("", fmt::format("on {}: Linux {}, {}, weft {}", run.host, run.kernel, run.machine,
                         run.weft_version));
    line("", "weft record " + ShellWords(run.arguments));
  }
  std::string_view title = "Events";
  for (const std::string& text : DescribeCounts(catalog, counts))
    line(std::exchange(title, ""), text);
  if (counts.pauses.count > 0) line("Pauses", DescribePauses(counts.pauses));
  line("Threads", FormatCount(CountThreads(catalog)));
  for (uint32_t id = 1; id < catalog.processes.size(); ++id) {
    const Process& process = catalog.processes[ProcessId{id}];
    line(id == 1 ? "Processes" : "",
         fmt::format("{} {}", process.pid,
                     process.argv.empty() ? process.name + " (arguments unknown)"
                                          : ShellWords(process.argv)));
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
  json.Key("format_version").Number(info.format_version);
  json.Key("complete").Bool(info.complete);
  if (!info.runs.empty()) {
    json.Key("start_monotonic_ns").Number(info.runs.front().start_monotonic_ns);
    json.Key("start_wall_clock").String(WallClock(info.runs.front().start_wall_ns));
  }
  WriteEvents(json, catalog, counts);
  WriteGapsAndFilters(json, info);
  json.Key("runs").BeginArray();
  for (const Run& run : info.runs) WriteRun(json, run);
  json.EndArray();
  json.Key("processes").BeginArray();
  for (uint32_t id = 1; id < catalog.processes.size(); ++id) {
    const Process& process = catalog.processes[ProcessId{id}];
    json.BeginObject();
    json.Key("pid").Number(process.pid);
    json.Key("name").String(process.name);
    if (!process.argv.empty()) json.Key("argv").Strings(process.argv);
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
