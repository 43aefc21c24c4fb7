// The root directories of live tasks. For any thread.
//
// A mount namespace drops its mounts as its last process ends, so weft holds the namespace too.
// That keeps its file systems busy, and so ends a little after the container, whoever has its root.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/root_directory.h"

namespace weft {

// Null, with errno set, if the task is gone or is not this user's to inspect.
std::shared_ptr<const RootDirectory> RootOfTask(int tid);

// Those that RootOfTask has given and that are not weft's own, nor yet let go. The newest first.
std::vector<std::shared_ptr<const RootDirectory>> HeldRoots();

// Those that have had no process for a while. All from before `settled_ns` has been dealt with.
void LetGoOfEndedRoots(uint64_t settled_ns);

}  // namespace weft
