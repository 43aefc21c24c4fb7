#include "inject/loader_list.h"

#include <link.h>

namespace weft {

std::optional<std::vector<LoaderEntry>> ReadLoaderList(const ProcessMemory& memory,
                                                       uint64_t r_debug_address) {
  // The program can have made a cycle of either list.
  int steps_left = 1 << 16;
  std::vector<LoaderEntry> modules;
  for (uint64_t space = r_debug_address; space != 0;) {
    const auto state = memory.ReadValue<r_debug>(space);
    if (!state || --steps_left <= 0) return std::nullopt;
    for (const link_map* next = state->r_map; next != nullptr;) {
      const auto module = memory.ReadValue<link_map>(reinterpret_cast<uint64_t>(next));
      if (!module || --steps_left <= 0) return std::nullopt;
      modules.push_back({module->l_addr, reinterpret_cast<uint64_t>(module->l_ld)});
      next = module->l_next;
    }
    // From version 2 on, a link to the next namespace follows.
    space =
        state->r_version < 2 ? 0 : memory.ReadValue<uint64_t>(space + sizeof *state).value_or(0);
  }
  return modules;
}

}  // namespace weft
