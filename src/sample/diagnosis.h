#pragma once

#include <vector>

#include "source/finding.h"

namespace weft {

// Tries each thing that sampling needs, on weft itself.
std::vector<Finding> DiagnoseSampling();

}  // namespace weft
