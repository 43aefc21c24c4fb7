#include "base/pattern.h"
#include "cli/commands.h"
#include "cli/list.h"
#include "output/fit.h"
#include "output/json_writer.h"
#include "sample/sampling_plan.h"

namespace weft {
namespace {

struct EventRow {
  EventDescription event;
  std::string_view obstacle;  // empty if it can be sampled
};

std::string_view Obstacle(CounterState state) {
  switch (state) {
    case CounterState::kAbsent: return "not on this machine";
    case CounterState::kBusy: return "PMU busy";
    case CounterState::kDenied: return "needs privilege";
    case CounterState::kCounts: break;
  }
  return "";
}

Result<std::vector<EventRow>> ListEvents(std::string_view pattern_text) {
  std::vector<EventDescription> events = DescribeEvents();
  std::vector<PatternCandidate> names;
  names.reserve(events.size());
  for (const EventDescription& event : events) names.push_back({.name = event.name});
  WEFT_ASSIGN(const Pattern pattern, Pattern::Parse(pattern_text));
  WEFT_ASSIGN(const std::vector<bool> selected, pattern.Select(names, "event"));

  const Result<SamplingMachine> machine = ProbeSamplingMachine();
  if (!machine.ok()) Tell(Message(machine.status()));
  const auto probe = [&](std::string_view name) {
    return machine.ok() ? machine->probe(*ParseEvent(name)) : CounterState::kDenied;
  };
  // Many of libpfm4's need a mask before they can be tried, so the PMU answers for them all.
  const CounterState pmu = probe("cycles");
  std::vector<EventRow> listed;
  for (size_t i = 0; i < events.size(); ++i) {
    if (!selected[i]) continue;
    const CounterState state = events[i].origin == "libpfm4" ? pmu : probe(events[i].name);
    listed.push_back({std::move(events[i]), Obstacle(state)});
  }
  std::ranges::stable_partition(listed, [](const EventRow& e) { return e.obstacle.empty(); });
  return listed;
}

void PrintEvents(Printer& out, const std::vector<EventRow>& events) {
  for (const auto& [event, obstacle] : events) {
    std::string line =
        fmt::format("{:<26} {:<8}  {}{}", event.name, event.origin,
                    obstacle.empty() ? "" : fmt::format("[{}] ", obstacle), event.description);
    line = Wrap(line, out.width()).front();
    out.Print("{}\n", out.Styled(obstacle.empty() ? Style::kPlain : Style::kDim, line));
  }
  out.Write(
      "\nA raw hardware event is r and its code in hex, as in r00c0.\n"
      "After any name, :u leaves out the kernel, and :k all but the kernel.\n");
}

void WriteEventsJson(Printer& out, const std::vector<EventRow>& events) {
  JsonWriter json(out);
  json.BeginObject();
  json.Key("events").BeginArray();
  for (const auto& [event, obstacle] : events) {
    json.BeginObject();
    json.Key("name").String(event.name);
    json.Key("origin").String(event.origin);
    json.Key("description").String(event.description);
    json.Key("available").Bool(obstacle.empty());
    if (!obstacle.empty()) json.Key("obstacle").String(obstacle);
    json.EndObject();
  }
  json.EndArray();
  json.EndObject();
  json.EndLine();
}

}  // namespace

Result<int> RunListEvents(std::string_view pattern, Presentation& presentation) {
  WEFT_ASSIGN(const auto events, ListEvents(pattern));
  Printer& out = presentation.Begin();
  (presentation.json() ? WriteEventsJson : PrintEvents)(out, events);
  return presentation.End();
}

}  // namespace weft
