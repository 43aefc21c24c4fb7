#include "binary/binary.h"

#include <elfutils/libdwelf.h>
#include <fmt/format.h>
#include <lzma.h>

#include <array>

#include "base/files.h"
#include "base/text.h"

namespace weft {
namespace {

constexpr uint64_t kMaxMiniDebugInfo = 512 << 20;

std::unique_ptr<ElfFile> OpenPath(const std::string& path) {
  return ElfFile::Open(OpenFile::Adopt(OpenRegularFile(path)));
}

uint32_t Crc32(const ElfFile& elf) {
  size_t size = 0;
  const char* image = elf_rawfile(elf.handle(), &size);
  return image == nullptr ? 0 : lzma_crc32(reinterpret_cast<const uint8_t*>(image), size, 0);
}

bool HasNames(const ElfFile& elf) {
  return elf.FindSection(".symtab") != nullptr || elf.FindSection(".debug_info") != nullptr;
}

}  // namespace

bool Binary::IsUnchanged(const ElfFile& elf) const {
  return file->Unchanged() || (!build_id.empty() && FileSize(file->fd()) == file->identity().size &&
                               elf.BuildId() == build_id);
}

std::unique_ptr<ElfFile> Binary::OpenDebugFile(const ElfFile& elf) const {
  std::vector<std::string> candidates;
  if (const std::string hex = Hex(build_id); !hex.empty()) {
    for (const std::string& root : debug_directories) {
      candidates.push_back(
          fmt::format("{}/.build-id/{}/{}.debug", root, hex.substr(0, 2), hex.substr(2)));
    }
  }
  GElf_Word crc = 0;
  if (const char* link = dwelf_elf_gnu_debuglink(elf.handle(), &crc)) {
    const std::string directory = DirectoryName(path);
    candidates.push_back(fmt::format("{}/{}", directory, link));
    candidates.push_back(fmt::format("{}/.debug/{}", directory, link));
    for (const std::string& root : debug_directories) {
      candidates.push_back(fmt::format("{}{}/{}", root, directory, link));
      candidates.push_back(fmt::format("{}/{}", root, link));
    }
  }
  for (const std::string& candidate : candidates) {
    std::unique_ptr<ElfFile> debug = candidate == path ? nullptr : OpenPath(candidate);
    if (debug && HasNames(*debug) &&
        (build_id.empty() ? Crc32(*debug) == crc : debug->BuildId() == build_id)) {
      return debug;
    }
  }
  return nullptr;
}

std::unique_ptr<ElfFile> OpenMiniDebugInfo(const ElfFile& elf) {
  const ElfSection* section = elf.FindSection(".gnu_debugdata");
  if (section == nullptr) return nullptr;
  const std::string_view packed = ElfFile::Contents(*section);

  UniqueFd unpacked = MemoryFile("");
  lzma_stream stream = LZMA_STREAM_INIT;
  lzma_ret result = lzma_stream_decoder(&stream, kMaxMiniDebugInfo, 0);
  stream.next_in = reinterpret_cast<const uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  while (result == LZMA_OK && stream.total_out < kMaxMiniDebugInfo) {
    std::array<char, 1 << 16> block;
    stream.next_out = reinterpret_cast<uint8_t*>(block.data());
    stream.avail_out = block.size();
    result = lzma_code(&stream, LZMA_FINISH);
    if (!WriteAll(unpacked.get(), {block.data(), block.size() - stream.avail_out})) {
      result = LZMA_MEM_ERROR;
    }
  }
  lzma_end(&stream);
  return result == LZMA_STREAM_END ? ElfFile::Open(OpenFile::Adopt(std::move(unpacked))) : nullptr;
}

}  // namespace weft
