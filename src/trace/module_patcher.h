// Patches, in one process, modules whose code has not run yet.
#pragma once

#include <cstdint>

#include "inject/module_table.h"
#include "inject/process_memory.h"
#include "symbols/hidden_code.h"
#include "trace/stub_mapping.h"
#include "trace/trap_keeper.h"

namespace weft {

struct PatchServices {
  ModulePlans& plans;
  Outbox& outbox;
  HiddenCode& hidden;
  TrapKeeper& traps;
};

class ModulePatcher {
 public:
  ModulePatcher(const PatchServices& services, PatchHost& host, const ProcessMemory& memory,
                RuntimePlace runtime, std::shared_ptr<ProgramCode> code, int tid, int pid);

  void Patch(const PlacedModule& module);

  // Patches what the loader has added since the last time, and forgets what it has removed.
  void FollowLoader(uint64_t loader_state);

 private:
  Status Install(const PlacedModule& module, const ModulePatch& wanted);

  PatchServices services_;
  PatchHost& host_;
  const ProcessMemory& memory_;
  RuntimePlace runtime_;
  std::shared_ptr<ProgramCode> code_;
  int tid_;
  int pid_;
  ModuleTable table_;
  MemoryMap map_;
  StubRoom room_;
};

}  // namespace weft
