// The addresses in a module's file that installing a patch needs.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/status.h"
#include "binary/elf_file.h"
#include "inject/stub_room.h"
#include "process/procfs.h"

namespace weft {

struct ModuleLayout {
  explicit ModuleLayout(const ElfFile& elf);

  // What was added to the file's addresses, given one of its mappings.
  std::optional<uint64_t> Bias(const CodeMapping& mapping) const;

  AddressRange extent{UINT64_MAX, 0};
  uint64_t dynamic = 0;  // zero if it has no such segment
  std::vector<GElf_Phdr> code_segments;
};

inline Status NotMappedAsFileSays() {
  return Failure("it is not mapped as its file says; use --sample on it");
}

// Where a module takes part in loading and unwinding. Zero for what it lacks.
struct LoaderSymbols {
  explicit LoaderSymbols(const ElfFile& elf);
  LoaderSymbols() = default;

  uint64_t state = 0;    // r_debug
  uint64_t changed = 0;  // the function that it calls for a debugger's sake
  uint64_t find_object = 0;
};

}  // namespace weft
