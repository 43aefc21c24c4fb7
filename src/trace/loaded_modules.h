// Finds the file, and so the plan, of each module in a process.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "inject/loader_list.h"
#include "process/memory_map.h"
#include "trace/module_plans.h"

namespace weft {

struct PlacedModule {
  AddressRange extent() const {
    return {bias + planned->layout.extent.start, bias + planned->layout.extent.end};
  }

  bool MayBeUnloaded() const { return !is_resident && !came_at_start; }

  uint64_t key = 0;  // as in ModuleEntry
  bool is_resident = false;
  const PlannedModule* planned = nullptr;  // null if it has no code that weft can read
  uint64_t bias = 0;
  std::optional<Gap> gap;      // if it has code all the same
  bool came_at_start = false;  // a library that is known never to be unloaded
};

// The executable, and the loader if it has one.
Result<std::vector<PlacedModule>> FindResidents(int tid, const MemoryMap& map, ModulePlans& plans);

PlacedModule FindLibrary(int tid, const MemoryMap& map, LoaderEntry entry, ModulePlans& plans);

// The address of r_debug; zero unless a hook will tell when that changes.
uint64_t LoaderStateOf(const std::vector<PlacedModule>& residents);

}  // namespace weft
