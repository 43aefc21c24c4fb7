// Puts the runtime into a program that has just been exec'd.
#pragma once

#include <cstdint>
#include <memory>

#include "inject/remote_caller.h"
#include "inject/runtime_image.h"
#include "rings/trace_area.h"
#include "runtime/private_state.h"

namespace weft {

// Where the runtime is, in a program and all of its forks.
struct RuntimePlace {
  const RuntimeImage* image = nullptr;
  uint64_t base = 0;

  uint64_t State(size_t offset) const { return base + kPrivateStateOffset + offset; }
};

inline constexpr uint64_t kRuntimeSize = kPrivateStateOffset + sizeof(PrivateState);

struct InstalledRuntime {
  RuntimePlace place;
  std::unique_ptr<TraceArea> area;
};

// What is the same for every program.
struct RuntimeChoices {
  AreaShape shape{};
  bool lossy = false;
  bool uses_cycle_counter = true;
  uint64_t ticks_per_ms = 0;
};

// `vdso` is where that is mapped in the process.
RuntimeSettings MakeSettings(const RuntimeChoices& choices, RuntimePlace place, uint64_t area,
                             uint64_t vdso);

// `filters` are those that the process brought through the exec, or null.
Result<InstalledRuntime> InstallRuntime(RemoteCaller& caller, const ProcessMemory& memory,
                                        const RuntimeChoices& choices,
                                        const SeccompFilters* filters);

// Null if the program has installed none.
std::unique_ptr<SeccompFilters> ReadSeccompFilters(const ProcessMemory& memory, RuntimePlace place);

}  // namespace weft
