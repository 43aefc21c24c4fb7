#pragma once

#include <optional>
#include <string>

#include "inject/cpu.h"
#include "inject/process_memory.h"

namespace weft {

// The path that the thread is about to exec, if that would give it privileges. The kernel withholds
// them from a thread that is being traced, so weft must let go first.
std::optional<std::string> PrivilegedProgram(int tid, const ProcessMemory& memory,
                                             const SystemCall& exec);

}  // namespace weft
