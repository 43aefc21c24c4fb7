#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "patch/fragment_map.h"

namespace weft::patch {

// As Planner::FindSystemCalls. Sorted.
std::vector<uint64_t> FindSystemCallsIn(const FragmentMap& map, std::span<const uint32_t> numbers);

}  // namespace weft::patch
