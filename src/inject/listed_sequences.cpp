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

// Only where it is quickly found: FindMappedFile searches for longer than a stop should last.
std::unique_ptr<ElfFile> OpenElfOfRange(int tid, const MappedRange& range) {
  for (const std::string& path : {fmt::format("/proc/{}/root{}", tid, range.name), range.name,
                                  fmt::format("/proc/{}/exe", tid)}) {
    UniqueFd file = OpenRegularFile(path);
    if (struct stat about{}; fstat(file.get(), &about) == 0 && about.st_ino == range.inode)
      return ElfFile::Open(OpenFile::Adopt(std::move(file)));
  }
  return nullptr;
}

std::vector<uint64_t> SequencesOf(int tid, const MappedRange& range, uint64_t place) {
  const std::unique_ptr<ElfFile> elf = OpenElfOfRange(tid, range);
  const ElfSection* section = elf ? elf->FindSection("__rseq_cs") : nullptr;
  if (section == nullptr) return {};
  const std::optional<uint64_t> address = elf->AddressOf(place - range.start + range.file_offset);
  if (!address) return {};
  std::vector<uint64_t> sequences(
      std::min(section->header.sh_size / sizeof(rseq_cs), kMostListedSequences));
  for (size_t i = 0; i < sequences.size(); ++i) {
    sequences[i] = place - *address + section->header.sh_addr + (i * sizeof(rseq_cs));
  }
  return sequences;
}

}  // namespace

std::span<const uint64_t> ListedSequences::Around(int tid, uint64_t place) {
  for (const Range& known : ranges_) {
    if (known.start <= place && place < known.end) return known.sequences;
  }
  const MemoryMap map = MemoryMap::Of(tid);
  const MappedRange* range = map.Find(place);
  if (range == nullptr) return {};
  ranges_.push_back({range->start, range->end, SequencesOf(tid, *range, place)});
  return ranges_.back().sequences;
}

}  // namespace weft
