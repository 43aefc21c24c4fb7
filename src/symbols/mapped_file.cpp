#include "symbols/mapped_file.h"

#include "base/clock.h"
#include "base/files.h"
#include "binary/elf_file.h"

namespace weft {
namespace {

// With no build id to compare, only its time shows that a file was overwritten in place.
bool WrittenSince(const OpenFile& file, uint64_t mapped_ns) {
  const uint64_t age_ns = NowNs(CLOCK_REALTIME) - file.identity().modified_ns;
  return mapped_ns != 0 && age_ns < NowNs() - mapped_ns;
}

}  // namespace

std::string PathBeforeDeletion(std::string path) {
  constexpr std::string_view kDeleted = " (deleted)";
  if (path.ends_with(kDeleted)) path.resize(path.size() - kDeleted.size());
  return path;
}

Result<std::shared_ptr<const OpenFile>> OpenMappedFile(int tid, const std::string& path,
                                                       const CodeMapping& mapping) {
  std::string reason;
  // The last two outlive a deletion, but map_files needs privilege.
  for (const std::string& candidate :
       {fmt::format("/proc/{}/root{}", tid, path), path,
        fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, mapping.start, mapping.end),
        fmt::format("/proc/{}/exe", tid)}) {
    auto file = OpenFile::Adopt(OpenRegularFile(candidate));
    if (candidate == path) reason = file ? "another file has taken its place" : ErrnoText();
    if (!file) continue;
    if (mapping.build_id.empty()) {
      const bool same_inode = file->identity().inode == mapping.inode;
      if (same_inode && !WrittenSince(*file, mapping.mapped_ns)) return file;
    } else if (const auto elf = ElfFile::Open(file); elf && elf->BuildId() == mapping.build_id) {
      return file;
    }
  }
  return Failure("{}", reason);
}

}  // namespace weft
