#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "inject/process_memory.h"

namespace weft {

struct LoaderEntry {
  uint64_t bias = 0;
  uint64_t dynamic = 0;  // the address of its dynamic section
};

// The modules of all of the loader's namespaces, from its r_debug. Nothing if that is unreadable.
std::optional<std::vector<LoaderEntry>> ReadLoaderList(const ProcessMemory& memory,
                                                       uint64_t r_debug_address);

}  // namespace weft
