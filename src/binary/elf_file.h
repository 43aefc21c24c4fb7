#pragma once

#include <gelf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "binary/open_file.h"

namespace weft {

struct ElfSection {
  std::string name;
  GElf_Shdr header{};
  Elf_Scn* handle = nullptr;

  uint64_t end() const { return header.sh_addr + header.sh_size; }
  bool Contains(uint64_t address) const { return address - header.sh_addr < header.sh_size; }
  bool IsPlt() const { return name.starts_with(".plt") || name == ".iplt"; }
};

// One thread's view of an ELF file: libelf and libdw fill caches as they read, without locks.
// An "address" is one that the file was linked for; an "offset" is a place in the file.
class ElfFile {
 public:
  // Null if `file` is null or is not ELF.
  static std::unique_ptr<ElfFile> Open(std::shared_ptr<const OpenFile> file);

  Elf* handle() const { return elf_.get(); }
  const OpenFile& file() const { return *file_; }
  const GElf_Ehdr& header() const { return header_; }
  bool has_interpreter() const { return has_interpreter_; }
  const std::vector<ElfSection>& sections() const { return sections_; }

  std::string BuildId() const;

  // Null unless the section is there with its contents.
  const ElfSection* FindSection(std::string_view name) const;
  const ElfSection* CodeSectionAt(uint64_t address) const;
  static std::string_view Contents(const ElfSection& section);

  // As they lie in the file, where they may be misaligned; nothing if the file ends too soon.
  std::string_view RawContents(const ElfSection& section) const;

  std::optional<uint64_t> AddressOf(uint64_t offset) const;
  std::optional<uint64_t> OffsetOf(uint64_t address) const;

  // At most `size` bytes.
  std::string_view BytesAt(uint64_t address, size_t size) const;

 private:
  std::shared_ptr<const OpenFile> file_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  GElf_Ehdr header_{};
  bool has_interpreter_ = false;
  std::vector<GElf_Phdr> segments_;
  std::vector<ElfSection> sections_;
};

}  // namespace weft
