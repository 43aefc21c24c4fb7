// A traced thread says who it is, in memory that it can fill with anything. These check.
#pragma once

#include <optional>

#include "rings/trace_area.h"

namespace weft {

struct ThreadIds {
  int pid = 0;
  int tid = 0;
};

bool MapsArea(int tid, const TraceArea& area);

// Its ids in weft's own pid namespace. Nothing if it has ended, or could not say who it is.
std::optional<ThreadIds> FindThread(const ThreadIdentity& identity, const TraceArea& area);

}  // namespace weft
