// Finds, by unwinding, the traced calls that a thread is in already when it is patched.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "format/call_event.h"
#include "inject/thread_places.h"
#include "trace/loaded_modules.h"
#include "unwind/unwinder.h"

namespace weft {

// Kept from one process to the next. For one thread at a time.
using UnwindTables = std::map<const PlannedModule*, std::shared_ptr<UnwindTable>>;

class OpenCallFinder {
 public:
  OpenCallFinder(const ProcessMemory& memory, const MemoryMap& map, UnwindTables& tables)
      : memory_(memory), map_(map), tables_(tables) {}

  void AddModule(const PlacedModule& module, const ModulePatch& patch);

  // An ELF image of weft's, or the vdso.
  void AddImage(AddressRange image);

  // Their entries, outermost first, and with no time.
  std::vector<CallEvent> Find(const ThreadSnapshot& thread) const;

 private:
  struct Patched {
    uint64_t bias = 0;
    ModulePatch patch;
  };

  const ProcessMemory& memory_;
  const MemoryMap& map_;
  UnwindTables& tables_;
  CodeMap code_;
  RangeMap<Patched> patched_;
};

}  // namespace weft
