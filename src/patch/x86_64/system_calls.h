#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "patch/code_map.h"

namespace weft {

// As Planner::FindSystemCalls. Sorted.
std::vector<uint64_t> FindSystemCallsIn(const CodeMap& map, std::span<const uint32_t> numbers);

}  // namespace weft
