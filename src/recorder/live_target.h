// What a recording's target consists of now, with the processes that have come and gone since.
#pragma once

#include <vector>

#include "source/source.h"

namespace weft {

// A recording of the whole system covers no process in particular.
bool TargetCovers(const Target& target, const std::vector<Source*>& sources, int pid);

// None unless the target is made of tasks.
std::vector<int> ProcessesOfTarget(const Target& target, const std::vector<Source*>& sources);

// As --pid or --tid would name it for a source that joins now.
Result<Target> TargetToJoin(const Target& target, const std::vector<Source*>& sources);

}  // namespace weft
