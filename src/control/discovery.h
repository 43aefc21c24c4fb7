#pragma once

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "control/socket_name.h"

namespace weft {

// The recorder that is `pid`, or else the only one that records it. A thread stands for its
// process.
Result<SocketName> FindRecorder(int pid, uint64_t deadline_ns);

// The process, its parent, and so on.
std::vector<int> LineOfAncestors(int pid);

}  // namespace weft
