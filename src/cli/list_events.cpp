#include "base/pattern.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/list.h"
#include "output/fit.h"
#include "output/json_writer.h"
#include "sample/sampling_plan.h"
#include "sample/tracepoints.h"

namespace weft {
namespace {

struct EventRow {
  EventDescription event;
  std::string_view obstacle;  // empty if it can be sampled
};

struct EventListing {
  std::vector<EventRow> rows;
  std::string about_tracepoints;  // why none is among the rows, or empty
};

constexpr std::string_view kTracepointOrigin = "tracepoint";

std::string NameFields(const Tracefs& tracefs, std::string_view tracepoint) {
  std::vector<std::string> names;
  const TraceFormat format = tracefs.ReadFormat(tracepoint).value_or(TraceFormat());
  names.reserve(format.fields.size());
  for (const TraceField& field : format.fields) names.push_back(field.name);
  return fmt::format("{}", fmt::join(names, " "));
}

std::string_view Obstacle(CounterState state) {
  switch (state) {
    case CounterState::kAbsent: return "not on this machine";
    case CounterState::kBusy: return "PMU busy";
    case CounterState::kDenied: return "needs privilege";
    case CounterState::kCounts: break;
  }
  return "";
}

Result<EventListing> ListEvents(std::string_view pattern_text) {
  WEFT_ASSIGN(const Pattern pattern, Pattern::Parse(pattern_text));
  std::vector<EventDescription> events = DescribeEvents();
  EventListing listing;
  const Result<Tracefs> tracefs = Tracefs::Open();
  const auto tracepoints = tracefs.ok() ? ListTracepoints(*tracefs) : tracefs.status();
  if (!tracepoints.ok()) {
    listing.about_tracepoints = "tracepoints cannot be listed: " + Message(tracepoints.status());
  } else if (pattern.MatchesAll()) {
    listing.about_tracepoints =
        fmt::format("{} are left out; list them by a pattern, such as 'sched:*' or '*:*'",
                    Plural(tracepoints->size(), "tracepoint"));
  } else {
    for (const std::string& name : *tracepoints) {
      events.push_back({name, std::string(kTracepointOrigin)});
    }
  }
  std::vector<PatternCandidate> names;
  names.reserve(events.size());
  for (const EventDescription& event : events) names.push_back({.name = event.name});
  const Result<std::vector<bool>> selected = pattern.Select(names, "event");
  if (!selected.ok()) {
    const bool unlisted = !tracepoints.ok() && MayNameTracepoints(pattern_text);
    return unlisted ? Failure("{}", listing.about_tracepoints) : selected.status();
  }

  const Result<SamplingMachine> machine = ProbeSamplingMachine();
  if (!machine.ok()) Tell(Message(machine.status()));
  const auto probe = [&](const EventSpec& event) {
    return machine.ok() ? machine->probe(event) : CounterState::kDenied;
  };
  // Many of libpfm4's need a mask before they can be tried, so the PMU answers for them all.
  const CounterState pmu = probe(*ParseEvent("cycles"));
  for (size_t i = 0; i < events.size(); ++i) {
    if (!(*selected)[i]) continue;
    EventDescription& event = events[i];
    CounterState state = pmu;
    if (event.origin == kTracepointOrigin) {
      event.description = NameFields(*tracefs, event.name);
      state = probe(TracepointEvent(event.name, {}));
    } else if (event.origin != "libpfm4") {
      state = probe(*ParseEvent(event.name));
    }
    listing.rows.push_back({std::move(event), Obstacle(state)});
  }
  std::ranges::stable_partition(listing.rows, [](const EventRow& e) { return e.obstacle.empty(); });
  return listing;
}

void PrintEvents(Printer& out, const EventListing& listing) {
  size_t name_width = 26;
  size_t origin_width = 0;
  for (const auto& [event, obstacle] : listing.rows) {
    if (event.origin == kTracepointOrigin) name_width = std::max(name_width, event.name.size());
    origin_width = std::max(origin_width, event.origin.size());
  }
  for (const auto& [event, obstacle] : listing.rows) {
    std::string line =
        fmt::format("{:<{}} {:<{}}  {}{}", event.name, name_width, event.origin, origin_width,
                    obstacle.empty() ? "" : fmt::format("[{}] ", obstacle), event.description);
    line = Wrap(line, out.width()).front();
    out.Print("{}\n", out.Styled(obstacle.empty() ? Style::kPlain : Style::kDim, line));
  }
  out.Write(
      "\nA raw hardware event is r and its code in hex, as in r00c0.\n"
      "After any name but a tracepoint's, :u leaves out the kernel, and :k all but the kernel.\n");
  if (!listing.about_tracepoints.empty()) out.Print("Note: {}.\n", listing.about_tracepoints);
}

void WriteEventsJson(Printer& out, const EventListing& listing) {
  JsonWriter json(out);
  json.BeginObject();
  json.Key("events").BeginArray();
  for (const auto& [event, obstacle] : listing.rows) {
    json.BeginObject();
    json.Key("name").String(event.name);
    json.Key("origin").String(event.origin);
    json.Key("description").String(event.description);
    json.Key("available").Bool(obstacle.empty());
    if (!obstacle.empty()) json.Key("reason").String(obstacle);
    json.EndObject();
  }
  json.EndArray();
  if (!listing.about_tracepoints.empty()) json.Key("note").String(listing.about_tracepoints);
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
