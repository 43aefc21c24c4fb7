#include "sample/tracepoints.h"

#include <fnmatch.h>
#include <linux/perf_event.h>

#include "base/text.h"
#include "sample/trap_definitions.h"

namespace weft {

Result<std::vector<std::string>> ListTracepoints(const Tracefs& tracefs) {
  WEFT_ASSIGN(std::vector<std::string> names, tracefs.ListEvents());
  const std::string own = fmt::format("{}:", kTrapGroup);
  std::erase_if(names, [&](const std::string& name) { return name.starts_with(own); });
  return names;
}

Result<std::vector<EventSpec>> FindTracepoints(std::string_view pattern) {
  const Result<Tracefs> tracefs = Tracefs::Open();
  const auto names = tracefs.ok() ? ListTracepoints(*tracefs) : tracefs.status();
  if (!names.ok()) {
    return Failure("cannot record the tracepoint {}: {}", pattern, Message(names.status()));
  }
  const std::string glob(pattern);
  std::vector<EventSpec> events;
  for (const std::string& name : *names) {
    if (fnmatch(glob.c_str(), name.c_str(), 0) != 0) continue;
    WEFT_ASSIGN(TraceFormat format, tracefs->ReadFormat(name));
    events.push_back(TracepointEvent(name, std::move(format)));
  }
  if (!events.empty()) return events;
  return Misuse(
      "unknown event or tracepoint '{}'{}; `weft list events '*:*'` shows the tracepoints", pattern,
      SuggestNearest(pattern, *names));
}

EventSpec TracepointEvent(std::string name, TraceFormat format) {
  return {.name = std::move(name),
          .type = PERF_TYPE_TRACEPOINT,
          .config = format.id,
          .format = std::move(format)};
}

}  // namespace weft
