// Gives a module's stubs a place in a process.
#pragma once

#include <cstdint>

#include "inject/remote_caller.h"
#include "inject/runtime_installer.h"
#include "inject/stub_room.h"
#include "trace/loaded_modules.h"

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

// One that is held by ptrace.
class StoppedHost final : public PatchHost {
 public:
  explicit StoppedHost(RemoteCaller& caller) : caller_(caller) {}

  Result<uint64_t> MapStubs(uint64_t hint, uint64_t size) override;
  void UnmapStubs(size_t /*table_index*/) override {}  // only the loader's hook asks for that
  Status WhileHeld(const std::function<Status()>& write) override { return write(); }

 private:
  RemoteCaller& caller_;
};

uint64_t StubMappingSize(const PatchPlan& plan);

// Gives an entry for the new mapping, which is still empty.
Result<ModuleEntry> MapStubsOf(const PlacedModule& module, const PatchPlan& plan, PatchHost& host,
                               StubRoom& room, int tid);

// Also fills in the rest of the entry.
LinkedPatch LinkAt(ModuleEntry& entry, const PlacedModule& module, const ModulePatch& patch,
                   RuntimePlace runtime);

}  // namespace weft
