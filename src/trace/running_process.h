// A process as weft finds it, before it stops it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "inject/process_memory.h"
#include "inject/runtime_installer.h"
#include "trace/loaded_modules.h"

namespace weft {

struct RunningProcess {
  static Result<RunningProcess> Open(int pid);

  // Plans them, and changes nothing in the process.
  Status FindModules(ModulePlans& plans);

  // Fails if another recorder, or a debugger, has it. It is then weft's while this object lasts.
  Status Claim() const;

  // As a child of vfork does, until it execs. Its parent's threads run the same code.
  bool BorrowsMemory() const;

  AddressRange Vdso() const;

  int pid = 0;
  int tid = 0;  // of a thread that is running
  ProcessMemory memory;
  MemoryMap map;
  std::optional<RuntimePlace> runtime;

  std::vector<PlacedModule> modules;
  uint64_t loader_state = 0;
};

}  // namespace weft
