#pragma once

#include <memory>

#include "source/source.h"
#include "symbols/code_context.h"

namespace weft {

// --sample: stacks at intervals, through perf_event_open.
std::unique_ptr<Source> MakeSampleSource(CodeContext& code);

}  // namespace weft
