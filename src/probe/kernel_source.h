#pragma once

#include <memory>

#include "probe/probe_options.h"
#include "source/source.h"
#include "symbols/code_context.h"

namespace weft {

// The Source for the probes in the kernel. It declares the options, which the tracer reads too.
std::unique_ptr<Source> MakeKernelProbeSource(CodeContext& code, ProbeOptions& options);

}  // namespace weft
