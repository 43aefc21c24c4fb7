#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "patch/fragment_map.h"
#include "patch/patch_plan.h"

namespace weft::patch {

// As Planner::FindSystemCalls. Sorted.
std::vector<uint64_t> FindSystemCallsIn(const FragmentMap& map, std::span<const uint32_t> numbers);

// As Planner::SeemsToMakeSystemCalls, for one section.
bool SeemsToMakeSystemCallsIn(std::string_view code, std::span<const uint32_t> numbers);

// As Planner::FindClones.
std::vector<Hook> FindClonesIn(const FragmentMap& map);

}  // namespace weft::patch
