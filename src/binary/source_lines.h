#pragma once

#include <absl/container/flat_hash_map.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "binary/demangle.h"
#include "binary/elf_file.h"

namespace weft {

struct SourcePosition {
  DemangledName inlined;  // empty for the function that really holds the code
  std::string file;
  uint32_t line = 0;
};

// Source lines and inlined functions, from DWARF. A unit is indexed when an address first needs it.
class SourceLines {
 public:
  // Null if the file has no DWARF.
  static std::unique_ptr<SourceLines> Open(std::unique_ptr<ElfFile> elf);

  // Innermost first; empty if nothing is known.
  std::vector<SourcePosition> At(uint64_t address);

  const ElfFile& elf() const { return *elf_; }

 private:
  struct DieRange {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
  };
  using DieIndex = std::vector<DieRange>;

  static void AddRanges(Dwarf_Die die, DieIndex& index);
  static void AddFunctions(Dwarf_Die scope, int depth, DieIndex& index);
  static const DieRange* Find(const DieIndex& index, uint64_t address);
  const DieIndex& FunctionsOf(Dwarf_Die unit);
  const DemangledName& NameOf(Dwarf_Die inlined);

  std::unique_ptr<ElfFile> elf_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
  DieIndex units_;
  absl::flat_hash_map<const void*, DieIndex> functions_;   // by the unit's DIE
  absl::flat_hash_map<const void*, DemangledName> names_;  // by the declaration's DIE
};

}  // namespace weft
