// The kernel's tracepoints, as events that can be sampled.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "sample/event_spec.h"
#include "sample/tracefs.h"

namespace weft {

// Without the probes that a weft has defined for itself.
Result<std::vector<std::string>> ListTracepoints(const Tracefs& tracefs);

// "group:name", or a glob of such names.
Result<std::vector<EventSpec>> FindTracepoints(std::string_view pattern);

EventSpec TracepointEvent(std::string name, TraceFormat format);

}  // namespace weft
