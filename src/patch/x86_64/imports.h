// The functions that a module takes from others, and the instructions that go to them.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "binary/elf_file.h"
#include "patch/x86_64/body.h"

namespace weft::patch {

struct ImportUse {
  uint32_t node = 0;  // a call or a jump
  uint32_t import = 0;
  bool returns = true;
};

class Imports {
 public:
  explicit Imports(const ElfFile& elf);

  const std::vector<std::string_view>& symbols() const { return symbols_; }

  // Whether FindUses can find anything. For this the body need only be decoded.
  bool IsMentioned(const Body& body, const std::vector<bool>& wanted) const;

  std::vector<ImportUse> FindUses(const Body& body, const std::vector<bool>& wanted) const;

 private:
  void AddPltEntries(const ElfFile& elf, const ElfSection& section);
  uint32_t ImportAt(uint64_t address) const;

  std::vector<std::string_view> symbols_;
  absl::flat_hash_map<uint64_t, uint32_t> imports_;  // by the address of a GOT slot or a PLT entry
};

}  // namespace weft::patch
