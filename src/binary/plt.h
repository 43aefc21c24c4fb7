#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "binary/elf_file.h"
#include "binary/symbol_table.h"

namespace weft {

// The stubs through which a module calls other modules. They have no symbols of their own.
class PltStubs {
 public:
  PltStubs(const ElfFile& elf, const SymbolTable& symbols);

  struct Stub {
    uint64_t start = 0;
    std::string_view target;  // empty for the lazy binder's own stub
  };

  // Nothing if the address is not in a PLT section.
  std::optional<Stub> Find(uint64_t address) const;

 private:
  void AddRelocations(const ElfSection& section, const SymbolTable& symbols);

  const ElfFile& elf_;
  absl::flat_hash_map<uint64_t, std::string_view> slot_targets_;
};

}  // namespace weft
