#pragma once

#include "base/status.h"
#include "inject/runtime_installer.h"

namespace weft {

// Runs the runtime inside weft itself, and gives the nanoseconds that tracing adds to one call.
Result<double> MeasureCallCost(RuntimeChoices choices);

}  // namespace weft
