#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "inject/process_memory.h"
#include "inject/runtime_installer.h"

namespace weft {

// The runtime's list of the modules that weft has dealt with in one process.
class ModuleTable {
 public:
  ModuleTable(const ProcessMemory& memory, RuntimePlace runtime);

  const std::vector<ModuleEntry>& entries() const { return entries_; }
  bool Lists(uint64_t key) const;

  Status Add(const ModuleEntry& entry);

  // The runtime may then unmap its stubs, which frees the entry.
  Status Retire(size_t index);

 private:
  uint64_t AddressOf(size_t index) const;

  const ProcessMemory& memory_;
  RuntimePlace runtime_;
  std::vector<ModuleEntry> entries_;
};

}  // namespace weft
