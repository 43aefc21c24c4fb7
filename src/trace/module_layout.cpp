#include "trace/module_layout.h"

#include <unistd.h>

#include <algorithm>
#include <string_view>

namespace weft {

ModuleLayout::ModuleLayout(const ElfFile& elf) {
  const uint64_t page_mask = getpagesize() - 1;
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf.handle(), i, &segment) != nullptr; ++i) {
    if (segment.p_type == PT_DYNAMIC) dynamic = segment.p_vaddr;
    if (segment.p_type != PT_LOAD) continue;
    extent = {std::min(extent.start, segment.p_vaddr & ~page_mask),
              std::max(extent.end, (segment.p_vaddr + segment.p_memsz + page_mask) & ~page_mask)};
    if ((segment.p_flags & PF_X) != 0) code_segments.push_back(segment);
  }
}

std::optional<uint64_t> ModuleLayout::Bias(const CodeMapping& mapping) const {
  // A segment need not start on a page, and then its mapping starts before it.
  for (const GElf_Phdr& segment : code_segments) {
    if (mapping.file_offset < segment.p_offset + segment.p_filesz &&
        segment.p_offset < mapping.file_offset + (mapping.end - mapping.start)) {
      return (mapping.start - mapping.file_offset) - (segment.p_vaddr - segment.p_offset);
    }
  }
  return std::nullopt;
}

LoaderSymbols::LoaderSymbols(const ElfFile& elf) {
  for (const ElfSection& table : elf.sections()) {
    if (table.header.sh_type != SHT_DYNSYM && table.header.sh_type != SHT_SYMTAB) continue;
    Elf_Data* data = elf_getdata(table.handle, nullptr);
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      const char* text = elf_strptr(elf.handle(), table.header.sh_link, symbol.st_name);
      if (text == nullptr || symbol.st_shndx == SHN_UNDEF) continue;
      const std::string_view name = text;
      if (name == "_r_debug" || name == "_r_debug_extended") state = symbol.st_value;
      if (name == "_dl_debug_state") changed = symbol.st_value;
      if (name == "_dl_find_object") find_object = symbol.st_value;
    }
  }
}

}  // namespace weft
