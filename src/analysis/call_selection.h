#pragma once

#include <vector>

#include "analysis/event_filter.h"
#include "format/reader.h"
#include "pairing/call_filter.h"

namespace weft {

// The calls that a command is to read. Functions are FrameIds.
struct CallSelection {
  // Naming something that the recording lacks is an error.
  static Result<CallSelection> Create(const FilterOptions& options, const Reader& reader);

  std::vector<const CallTrack*> tracks;
  TimeRange time;
  CallFilterOptions filter;
};

// Zero if no run traced calls.
KindId FindCallKind(const Catalog& catalog);

// What tracing added to each call, if the recording says.
std::optional<double> TracerCostNs(const Catalog& catalog);

}  // namespace weft
