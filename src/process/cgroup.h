#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace weft {

// The directory of a cgroup that is named by its directory, or as /proc/PID/cgroup names it.
Result<std::string> FindCgroup(const std::string& name);

// The processes in it and in the cgroups below it.
std::vector<int> ListCgroupProcesses(const std::string& directory);

}  // namespace weft
