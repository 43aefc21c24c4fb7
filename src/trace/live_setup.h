// The first of the two stops that a change to a running process takes: the one in which it maps
// memory. Its threads run again while that memory is filled.
#pragma once

#include <optional>
#include <vector>

#include "inject/process_stop.h"
#include "symbols/hidden_code.h"
#include "trace/running_process.h"

namespace weft {

struct StubWish {
  const PlacedModule* module = nullptr;
  const PatchPlan* plan = nullptr;
  Result<size_t> table_index = 0;  // the outcome
};

// With `choices`, it first gives the process a runtime, or the one that it has a new area.
Result<std::optional<InstalledRuntime>> SetUpRunning(RunningProcess& process,
                                                     const RuntimeChoices* choices,
                                                     std::vector<StubWish>& wishes,
                                                     HiddenCode& hidden,
                                                     std::vector<StopTime>& stops);

}  // namespace weft
