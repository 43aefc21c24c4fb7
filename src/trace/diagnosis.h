#pragma once

#include <vector>

#include "source/finding.h"

namespace weft {

// Tries what tracing needs, on weft itself and on a child that runs nothing.
std::vector<Finding> DiagnoseTracing();

}  // namespace weft
