#pragma once

#include <memory>

#include "source/source.h"
#include "symbols/code_context.h"

namespace weft {

// --calls and --libcalls: every entry and exit of the chosen functions, by patching them.
std::unique_ptr<Source> MakeTraceSource(CodeContext& code);

}  // namespace weft
