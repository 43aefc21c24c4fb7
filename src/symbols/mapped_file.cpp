#include "symbols/mapped_file.h"

#include <fcntl.h>

#include <filesystem>

#include "base/clock.h"
#include "base/files.h"
#include "process/exec_sightings.h"
#include "process/memory_map.h"
#include "process/task_roots.h"
#include "symbols/memory_image.h"

namespace weft {
namespace {

using SharedRoot = std::shared_ptr<const RootDirectory>;

// With no build id to compare, only its time shows that a file was overwritten in place.
bool WrittenSince(const OpenFile::Identity& file, uint64_t mapped_ns) {
  const uint64_t age_ns = NowNs(CLOCK_REALTIME) - file.modified_ns;
  return mapped_ns != 0 && age_ns < NowNs() - mapped_ns;
}

UniqueFd OpenMemoryOf(int tid) {
  return UniqueFd(open(fmt::format("/proc/{}/mem", tid).c_str(), O_RDONLY | O_CLOEXEC));
}

// Whether the file's build id lies in the process where the file would have it.
std::optional<bool> HasBuildInMemory(int tid, const CodeMapping& mapping, const ElfFile& elf) {
  const ElfSection* note = elf.FindSection(".note.gnu.build-id");
  if (note == nullptr || (note->header.sh_flags & SHF_ALLOC) == 0) return std::nullopt;
  const UniqueFd memory = OpenMemoryOf(tid);
  if (ReadAt(memory.get(), mapping.start, 1).empty()) return std::nullopt;
  const std::string_view expected = elf.RawContents(*note);
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf.handle(), i, &segment) != nullptr; ++i) {
    if (segment.p_type != PT_LOAD || mapping.file_offset >= segment.p_offset + segment.p_filesz ||
        segment.p_offset >= mapping.file_offset + (mapping.end - mapping.start)) {
      continue;
    }
    const uint64_t bias = mapping.start - mapping.file_offset + segment.p_offset - segment.p_vaddr;
    if (ReadAt(memory.get(), bias + note->header.sh_addr, expected.size()) == expected) return true;
  }
  // Some programs map a part of a file by themselves, without its head.
  const MemoryMap map = MemoryMap::Of(tid);
  return FindImageStart(map, mapping.start) != nullptr ? std::optional(false) : std::nullopt;
}

// /proc gives a path from the top of the mount namespace, and the kernel's records from the root.
MappedFile PlaceMapping(const CodeMapping& mapping, SharedRoot root) {
  std::string path = PathBeforeDeletion(mapping.path);
  const std::string place = root && mapping.mapped_ns == 0 ? root->Place() : "";
  if (path.starts_with(place + "/")) {
    path.erase(0, place.size());
  } else if (root) {
    root = root->Top();
  }
  return {.path = std::move(path), .root = root && !root->IsOwn() ? root : nullptr};
}

class MappedFileSearch {
 public:
  MappedFileSearch(int tid, const CodeMapping& mapping)
      : tid_(tid), mapping_(mapping), root_(RootOfTask(tid)) {}

  Result<MappedFile> Run() {
    const std::vector<ExecSighting> sightings = ExecSightingsOf(tid_);
    const MappedFile place =
        PlaceMapping(mapping_, root_ || sightings.empty() ? root_ : sightings.front().root);
    const bool has_opened = TryPath(place);
    const std::string reason = has_opened ? "another file has taken its place" : ErrnoText();
    for (const ExecSighting& sighting : sightings) TrySighting(sighting);
    if (place.root) TryPath({.path = PathBeforeDeletion(mapping_.path)});
    if (root_) TryProcess(place);
    // A process that was never seen alive is likely to have had the root of one that was.
    if (!exact_ && !mapping_.build_id.empty()) {
      for (const SharedRoot& root : HeldRoots()) TryPath(PlaceMapping(mapping_, root));
    }
    if (exact_ || alike_) return exact_ ? *exact_ : *alike_;
    if (root_ || !sightings.empty()) return Failure("{}", reason);
    return Failure("{}, and weft could not look into the process's own root{}", reason,
                   IsRunning(tid_) ? ", which needs CAP_SYS_PTRACE" : " before it ended");
  }

 private:
  // False, with errno set, if it cannot be opened.
  bool TryPath(const MappedFile& place) {
    if (exact_) return true;
    UniqueFd file = place.root ? place.root->OpenRegular(place.path) : OpenRegularFile(place.path);
    if (!file) return false;
    // The same file by way of weft's own mounts keeps none of the container's busy.
    std::error_code ignored;
    const std::string opened = RouteTo(file.get());
    if (place.root && std::filesystem::equivalent(place.path, opened, ignored)) {
      Try(place, OpenRegularFile(place.path));
    }
    Try(place, std::move(file));
    return true;
  }

  void TrySighting(const ExecSighting& sighting) {
    const MappedFile place = PlaceMapping(mapping_, sighting.root);
    TryPath(place);
    // A process that lives has the file itself to offer.
    if (exact_ || !sighting.program || mapping_.mapped_ns == 0) return;
    const struct stat& status = sighting.program->status;
    Try(place, UniqueFd(fcntl(sighting.program->contents.get(), F_DUPFD_CLOEXEC, 0)),
        OpenFile::Identity{status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_size),
                           (status.st_mtim.tv_sec * kSecond) + status.st_mtim.tv_nsec});
  }

  // These outlive a deletion. map_files needs privilege.
  void TryProcess(const MappedFile& place) {
    for (const std::string& link :
         {fmt::format("map_files/{:x}-{:x}", mapping_.start, mapping_.end), std::string("exe")}) {
      if (!exact_) Try(place, OpenRegularFile(fmt::format("/proc/{}/{}", tid_, link)));
    }
    if (exact_) return;
    const std::string descriptors = fmt::format("/proc/{}/fd/", tid_);
    for (const std::string& name : ListDirectory(descriptors)) {
      std::error_code ignored;
      const std::string target = std::filesystem::read_symlink(descriptors + name, ignored);
      if (!exact_ && PathBeforeDeletion(target).ends_with(place.path)) {
        Try(place, OpenRegularFile(descriptors + name));
      }
    }
  }

  void Try(MappedFile found, UniqueFd fd, std::optional<OpenFile::Identity> origin = {}) {
    if (exact_ || !fd) return;
    found.file = OpenFile::Adopt(std::move(fd));
    found.origin = origin.value_or(found.file->identity());
    const std::unique_ptr<ElfFile> elf = ElfFile::Open(found.file);
    if (!mapping_.build_id.empty()) {
      if (elf && elf->BuildId() == mapping_.build_id) exact_ = std::move(found);
      return;
    }
    // The address in a record may have been reused since.
    const std::optional<bool> is_same_build =
        elf && mapping_.mapped_ns == 0 ? HasBuildInMemory(tid_, mapping_, *elf) : std::nullopt;
    if (is_same_build == false) return;
    if (found.origin.inode == mapping_.inode && !WrittenSince(found.origin, mapping_.mapped_ns)) {
      exact_ = std::move(found);
    } else if (is_same_build && !alike_) {
      alike_ = std::move(found);
    }
  }

  const int tid_;
  const CodeMapping& mapping_;
  const SharedRoot root_;  // null if the task is out of reach
  std::optional<MappedFile> exact_;
  std::optional<MappedFile> alike_;  // the same build in another inode, which uprobes would miss
};

}  // namespace

bool MappedFile::IsWorthCopying() const {
  constexpr uint64_t kLargestCopy = 4 << 20;
  if (is_from_memory || file->identity().size > kLargestCopy) return false;
  const bool is_packaged = path.starts_with("/usr/") || path.starts_with("/lib");
  return !is_packaged || (root && InodeOf(path) != origin.inode);
}

std::shared_ptr<const Binary> MappedFile::AsBinary(
    std::vector<std::string> debug_directories) const {
  const std::unique_ptr<ElfFile> elf = ElfFile::Open(file);
  return std::make_shared<const Binary>(
      Binary{file, path, std::move(debug_directories), elf ? elf->BuildId() : "", root});
}

Result<MappedFile> FindMappedFile(int tid, const CodeMapping& mapping) {
  return MappedFileSearch(tid, mapping).Run();
}

std::optional<MappedFile> ReadMappedImage(int tid, const CodeMapping& mapping) {
  const UniqueFd memory = OpenMemoryOf(tid);
  if (!memory) return std::nullopt;
  const MemoryMap map = MemoryMap::Of(tid);
  const MappedRange* start = FindImageStart(map, mapping.start);
  if (start == nullptr || (mapping.build_id.empty() && start->inode != mapping.inode)) return {};
  MappedFile image = PlaceMapping(mapping, RootOfTask(tid));
  if (!PathBeforeDeletion(start->name).ends_with(image.path)) return std::nullopt;
  image.file = RebuildFromMemory(memory.get(), start->start);
  const std::unique_ptr<ElfFile> elf = ElfFile::Open(image.file);
  if (!elf || (!mapping.build_id.empty() && elf->BuildId() != mapping.build_id)) return {};
  // With no build id, a file that was overwritten in place shows through its mapping.
  if (mapping.build_id.empty() && mapping.mapped_ns != 0 && !start->name.ends_with(" (deleted)")) {
    return std::nullopt;
  }
  image.origin = image.file->identity();
  image.is_from_memory = true;
  return image;
}

Result<MappedFile> FindMappedFileOrImage(int tid, const CodeMapping& mapping) {
  Result<MappedFile> found = FindMappedFile(tid, mapping);
  if (found.ok()) return found;
  if (std::optional<MappedFile> image = ReadMappedImage(tid, mapping)) return *std::move(image);
  return found;
}

bool IsSameBuild(int tid, const CodeMapping& mapping, const std::shared_ptr<const OpenFile>& file) {
  const std::unique_ptr<ElfFile> elf = ElfFile::Open(file);
  return elf && (elf->BuildId().empty() || HasBuildInMemory(tid, mapping, *elf) == true);
}

Result<std::shared_ptr<const OpenFile>> OpenMappedFile(int tid, const std::string& path,
                                                       CodeMapping mapping) {
  mapping.path = path;
  WEFT_ASSIGN(const MappedFile found, FindMappedFile(tid, mapping));
  return found.file;
}

}  // namespace weft
