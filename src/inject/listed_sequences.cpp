#include "inject/listed_sequences.h"

#include <linux/rseq.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/files.h"
#include "binary/elf_file.h"
#include "process/memory_map.h"

namespace weft {
namespace {

// The program waits while they are read.
constexpr uint64_t kMostListedSequences = 4096;

std::unique_ptr<ElfFile> OpenElfOfRange(int tid, const MappedRange& range) {
  for (const std::string& path : {fmt::format("/proc/{}/root{}", tid, range.name), range.name,
                                  fmt::format("/proc/{}/exe", tid)}) {
    UniqueFd file = OpenRegularFile(path);
    if (struct stat about{}; fstat(file.get(), &about) == 0 && about.st_ino == range.inode)
      return ElfFile::Open(OpenFile::Adopt(std::move(file)));
  }
  return nullptr;
}

}  // namespace

std::vector<uint64_t> ListedSequences(int tid, uint64_t place) {
  const MemoryMap map = MemoryMap::Of(tid);
  const MappedRange* range = map.Find(place);
  const std::unique_ptr<ElfFile> elf = range != nullptr ? OpenElfOfRange(tid, *range) : nullptr;
  const ElfSection* section = elf ? elf->FindSection("__rseq_cs") : nullptr;
  if (section == nullptr) return {};
  const std::optional<uint64_t> address = elf->AddressOf(place - range->start + range->file_offset);
  if (!address) return {};
  std::vector<uint64_t> sequences(
      std::min(section->header.sh_size / sizeof(rseq_cs), kMostListedSequences));
  for (size_t i = 0; i < sequences.size(); ++i) {
    sequences[i] = place - *address + section->header.sh_addr + (i * sizeof(rseq_cs));
  }
  return sequences;
}

}  // namespace weft
