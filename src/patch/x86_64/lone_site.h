// A value site on a no-op as long as a jump needs to know nothing of the code around it.
#pragma once

#include "patch/fragment_map.h"
#include "patch/x86_64/function_plan.h"

namespace weft::patch {

bool CanStandAlone(const ElfFile& elf, const ValueSite& site);

// For sites that can, where nothing else is patched.
void PlanLoneSites(const ElfFile& elf, std::vector<ValueRequest> values, PlanContents& plan);

}  // namespace weft::patch
