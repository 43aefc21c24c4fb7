#include "binary/symbol_table.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <tuple>

namespace weft {
namespace {

// An IFUNC symbol has the address of its resolver.
struct IndirectSymbol {
  Symbol symbol;
  uint64_t section_end = 0;
};

void AddCodeSymbols(const ElfFile& elf, const ElfSection& table, std::vector<Symbol>& symbols,
                    std::vector<IndirectSymbol>& indirect) {
  Elf_Data* data = elf_getdata(table.handle, nullptr);
  GElf_Sym symbol;
  for (int i = 1; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) continue;
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx > elf.sections().size()) continue;
    const ElfSection& section = elf.sections()[symbol.st_shndx - 1];
    const char* full_name = elf_strptr(elf.handle(), table.header.sh_link, symbol.st_name);
    if ((section.header.sh_flags & SHF_EXECINSTR) == 0 || full_name == nullptr) continue;
    std::string_view name = full_name;
    name = name.substr(0, name.find('@'));
    // Arm marks the start of code and of data with $x and $d.
    if (name.empty() || name.starts_with('$') || name.starts_with(".L")) continue;
    const bool sized = symbol.st_size > 0;
    const Symbol found = {.start = symbol.st_value,
                          .end = sized ? symbol.st_value + symbol.st_size : section.end(),
                          .name = name,
                          .local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
                          .sized = sized};
    if (type == STT_GNU_IFUNC) {
      indirect.push_back({found, section.end()});
    } else {
      symbols.push_back(found);
    }
  }
}

// Where the resolver has a name of its own, the IFUNC's is only a label, which ranks after that.
void AddIndirectSymbols(const std::vector<IndirectSymbol>& indirect, std::vector<Symbol>& symbols) {
  if (indirect.empty()) return;
  absl::flat_hash_map<uint64_t, bool> is_named;
  for (const IndirectSymbol& each : indirect) is_named[each.symbol.start] = false;
  for (const Symbol& symbol : symbols) {
    const auto resolver = is_named.find(symbol.start);
    if (resolver != is_named.end() && symbol.sized) resolver->second = true;
  }
  for (const auto& [symbol, section_end] : indirect) {
    symbols.push_back(symbol);
    if (!is_named[symbol.start]) continue;
    symbols.back().sized = false;
    symbols.back().end = section_end;
  }
}

}  // namespace

std::vector<Symbol> ReadCodeSymbols(std::initializer_list<const ElfFile*> files) {
  std::vector<Symbol> symbols;
  std::vector<IndirectSymbol> indirect;
  for (const ElfFile* elf : files) {
    if (elf == nullptr) continue;
    for (const ElfSection& section : elf->sections()) {
      const uint32_t type = section.header.sh_type;
      if (type == SHT_SYMTAB || type == SHT_DYNSYM)
        AddCodeSymbols(*elf, section, symbols, indirect);
    }
  }
  AddIndirectSymbols(indirect, symbols);
  return symbols;
}

bool IsBetterName(const Symbol& a, const Symbol& b) {
  // malloc, and not __libc_malloc or __GI___libc_malloc.
  const auto rank = [](const Symbol& s) {
    return std::tuple(s.local, s.name.find_first_not_of('_'), s.name.size(), s.name);
  };
  return rank(a) < rank(b);
}

void SortAndDropAliases(std::vector<Symbol>& symbols) {
  std::ranges::sort(symbols, [](const Symbol& a, const Symbol& b) {
    return a.start != b.start ? a.start < b.start : IsBetterName(a, b);
  });
  const auto aliases = std::ranges::unique(symbols, {}, &Symbol::start);
  symbols.erase(aliases.begin(), aliases.end());
}

const Symbol* SymbolAtOrBefore(const std::vector<Symbol>& sorted, uint64_t address) {
  const auto after = std::ranges::upper_bound(sorted, address, {}, &Symbol::start);
  return after == sorted.begin() ? nullptr : &after[-1];
}

SymbolTable::SymbolTable(std::initializer_list<const ElfFile*> files) {
  for (const Symbol& symbol : ReadCodeSymbols(files))
    (symbol.sized ? sized_ : labels_).push_back(symbol);
  SortAndDropAliases(sized_);
  SortAndDropAliases(labels_);
}

const Symbol* SymbolTable::Find(uint64_t address) const {
  const Symbol* nearest = SymbolAtOrBefore(sized_, address);
  if (nearest == nullptr) return nullptr;
  // Assembly sometimes has small functions inside a larger one.
  constexpr ptrdiff_t kMostNested = 8;
  for (ptrdiff_t back = 0; back <= std::min(kMostNested, nearest - sized_.data()); ++back) {
    if (address < nearest[-back].end) return nearest - back;
  }
  return nullptr;
}

const Symbol* SymbolTable::FindLabel(uint64_t address) const {
  const Symbol* label = SymbolAtOrBefore(labels_, address);
  if (label == nullptr || address >= label->end) return nullptr;
  if (address == label->start) return label;
  const Symbol* sized = SymbolAtOrBefore(sized_, address);
  return sized != nullptr && sized->end > label->start ? nullptr : label;
}

}  // namespace weft
