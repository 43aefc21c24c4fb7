// Patches, in one process, modules whose code has not run yet.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "inject/memory_map.h"
#include "inject/module_table.h"
#include "inject/process_memory.h"
#include "inject/stub_room.h"
#include "symbols/hidden_code.h"
#include "trace/module_plans.h"

namespace weft {

// The thread that waits while its process is patched.
class PatchHost {
 public:
  virtual ~PatchHost() = default;
  virtual Result<uint64_t> MapStubs(uint64_t hint, uint64_t size) = 0;
  virtual void UnmapStubs(size_t table_index) = 0;

  // Runs `write` unless the thread has given up waiting, and keeps it waiting meanwhile.
  virtual Status WhileHeld(const std::function<Status()>& write) = 0;
};

struct PatchServices {
  ModulePlans& plans;
  Outbox& outbox;
  HiddenCode& hidden;
};

class ModulePatcher {
 public:
  ModulePatcher(const PatchServices& services, PatchHost& host, const ProcessMemory& memory,
                RuntimePlace runtime, int tid, int pid);

  // A module that the kernel has mapped, and that stays.
  void PatchResident(const PlannedModule& module, uint64_t bias);

  // Patches what the loader has added since the last time, and forgets what it has removed.
  void FollowLoader(uint64_t loader_state);

 private:
  void PatchLoaded(uint64_t bias, uint64_t dynamic);
  void Patch(const PlannedModule& module, uint64_t bias, ModuleEntry entry);
  Status Install(const PlannedModule& module, const ModulePatch& wanted, uint64_t bias,
                 ModuleEntry entry);
  Result<uint64_t> MapStubsNear(AddressRange module, uint64_t size);

  PatchServices services_;
  PatchHost& host_;
  const ProcessMemory& memory_;
  RuntimePlace runtime_;
  int tid_;
  int pid_;
  ModuleTable table_;
  std::string maps_;
  std::vector<CodeMapping> code_;
  std::vector<MappedRange> ranges_;
  StubRoom room_;
};

}  // namespace weft
