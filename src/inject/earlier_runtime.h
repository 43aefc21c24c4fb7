// What weft has put into a running process before, in this recording or another.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "inject/runtime_installer.h"
#include "process/memory_map.h"

namespace weft {

bool IsTraceArea(const MappedRange& range);

// Of this very build of weft.
std::optional<RuntimePlace> FindRuntime(const ProcessMemory& memory, const MemoryMap& map);

// The pid of a recorder that still drains the process, or 0 if weft cannot see which that is.
std::optional<int> FindLiveRecorder(const ProcessMemory& memory, const MemoryMap& map);

// Each run of adjoining mappings of areas as one.
std::vector<AddressRange> TraceAreaRanges(const MemoryMap& map);

}  // namespace weft
