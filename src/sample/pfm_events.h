// libpfm4's event names. Kept apart because its perf_event.h conflicts with the kernel's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sample/event_spec.h"

namespace weft {

std::optional<EventSpec> FindPfmEvent(const std::string& name);

// The events of this machine's CPU, and the generic cache events.
std::vector<EventDescription> DescribePfmEvents();

}  // namespace weft
