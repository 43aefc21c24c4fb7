#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "binary/elf_file.h"

namespace weft {

struct Symbol {
  uint64_t start = 0;
  uint64_t end = 0;
  std::string_view name;  // without a version suffix
  bool local = false;
  bool sized = true;  // if not, `end` is that of its section
};

// All code symbols in the .symtab and .dynsym of the files that are not null, in no order.
std::vector<Symbol> ReadCodeSymbols(std::initializer_list<const ElfFile*> files);

// Of two names for one address, whether people know the first better.
bool IsBetterName(const Symbol& a, const Symbol& b);

// Code symbols by address. The names point into the files, which must outlive the table.
class SymbolTable {
 public:
  // Merges the .symtab and .dynsym of all files that are not null.
  explicit SymbolTable(std::initializer_list<const ElfFile*> files);

  // The symbol whose stated size covers the address.
  const Symbol* Find(uint64_t address) const;

  // The nearest symbol with no size, as assembly has, unless a sized one lies in between.
  const Symbol* FindLabel(uint64_t address) const;

  const std::vector<Symbol>& functions() const { return sized_; }

 private:
  std::vector<Symbol> sized_;
  std::vector<Symbol> labels_;
};

// Sorts by address, and keeps of several names for one address that which people know best.
void SortAndDropAliases(std::vector<Symbol>& symbols);

// The last symbol that starts at or before the address.
const Symbol* SymbolAtOrBefore(const std::vector<Symbol>& sorted, uint64_t address);

}  // namespace weft
