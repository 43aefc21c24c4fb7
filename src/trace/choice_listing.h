// What is traced, as weft ctl shows it.
#pragma once

#include <vector>

#include "control/reply.h"
#include "trace/module_plans.h"

namespace weft {

void ListTraceRules(const TraceChoice& choice, ReplyTable& table);

// Adds the tables `calls` and `markers`.
void ListModuleStates(const std::vector<ModuleState>& modules, ControlReply& reply);

// For processes that are not traced.
std::vector<ModuleState> ReadIdleModules(const std::vector<int>& pids);

}  // namespace weft
