#pragma once

#include <memory>

#include "probe/probe_options.h"
#include "source/source.h"
#include "symbols/code_context.h"

namespace weft {

// --calls, --libcalls and --markers: the chosen functions and markers, by patching them.
std::unique_ptr<Source> MakeTraceSource(CodeContext& code, const ProbeOptions& probes);

}  // namespace weft
