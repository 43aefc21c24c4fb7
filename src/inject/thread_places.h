// Every place at which a stopped process's threads will go on, apart from return addresses: their
// program counters, and those that the kernel has saved for signal handlers to return to.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "inject/process_memory.h"
#include "inject/process_stop.h"
#include "inject/stub_room.h"
#include "process/live_map.h"

namespace weft {

// A thread as it was found.
struct ThreadSnapshot {
  int tid = 0;
  ThreadRegisters registers{};
  std::string stack;  // from its stack pointer up
};

class ThreadPlaces {
 public:
  ThreadPlaces(StoppedThreads& threads, const ProcessMemory& memory, LiveMap& map,
               AddressRange vdso);

  bool AnyIn(AddressRange code) const;

  // Also if a thread that is in the runtime may return there.
  bool MayReach(AddressRange code, AddressRange runtime) const;

  // `move` is told whether the thread has just made a system call, which it may have to repeat.
  Status Move(const std::function<uint64_t(uint64_t place, bool after_system_call)>& move);

  std::vector<ThreadSnapshot> TakeSnapshots() { return std::move(snapshots_); }

 private:
  void Scan(ThreadSnapshot& snapshot, LiveMap& map);
  bool StackMentions(uint64_t stack_pointer, AddressRange code) const;

  StoppedThreads& threads_;
  const ProcessMemory& memory_;
  AddressRange vdso_;
  std::vector<SignalFrame> frames_;
  std::vector<ThreadSnapshot> snapshots_;
};

}  // namespace weft
