#pragma once

#include <vector>

#include "source/finding.h"

namespace weft {

// Tries each thing that sampling and the kernel's probes need, on weft itself.
std::vector<Finding> DiagnoseSampling();

}  // namespace weft
