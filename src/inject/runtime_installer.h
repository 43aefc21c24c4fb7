// Puts the runtime into a process whose threads are all stopped, and gives it an area.
#pragma once

#include <cstdint>
#include <memory>

#include "inject/remote_caller.h"
#include "inject/runtime_image.h"
#include "inject/stub_room.h"
#include "rings/trace_area.h"
#include "runtime/private_state.h"

namespace weft {

// Where the runtime is, in a program and all of its forks.
struct RuntimePlace {
  const RuntimeImage* image = nullptr;
  uint64_t base = 0;

  AddressRange code() const { return {base, base + kRuntimeCodeSize}; }
  uint64_t State(size_t offset) const { return base + kPrivateStateOffset + offset; }
};

inline constexpr uint64_t kRuntimeSize = kPrivateStateOffset + sizeof(PrivateState);

struct InstalledRuntime {
  // Each thread needs this before any patch is written.
  void Equip(ThreadRegisters& registers) const;

  RuntimePlace place;
  uint64_t area_address = 0;
  std::unique_ptr<TraceArea> area;
};

// What is the same for every program.
struct RuntimeChoices {
  AreaShape shape{};
  bool lossy = false;
  bool uses_cycle_counter = true;
  bool must_not_copy = false;
  uint64_t ticks_per_ms = 0;
};

// `vdso` is where that is mapped in the process.
RuntimeSettings MakeSettings(const RuntimeChoices& choices, RuntimePlace place, uint64_t area,
                             uint64_t vdso);

Result<RuntimePlace> MapRuntime(RemoteCaller& caller, const ProcessMemory& memory,
                                const RuntimeChoices& choices);

// Also for a runtime that has served another recording. `filters` are those that the process is
// under already, or null.
Result<InstalledRuntime> StartRuntime(RemoteCaller& caller, const ProcessMemory& memory,
                                      RuntimePlace place, const RuntimeChoices& choices,
                                      const SeccompFilters* filters);

Status SetLoaderState(const ProcessMemory& memory, RuntimePlace place, uint64_t address);
std::optional<RuntimeSettings> ReadSettings(const ProcessMemory& memory, RuntimePlace place);

// Null if the program has installed none.
std::unique_ptr<SeccompFilters> ReadSeccompFilters(const ProcessMemory& memory, RuntimePlace place);

}  // namespace weft
