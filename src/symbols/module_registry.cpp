#include "symbols/module_registry.h"

#include <fmt/format.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/status.h"

namespace weft {
namespace {

constexpr std::string_view kVdso = "[vdso]";
constexpr uint64_t kLargestCopy = 4 << 20;
constexpr uint64_t kCopyBudget = 32 << 20;

bool HasFile(std::string_view path) {
  return path.starts_with('/') && !path.starts_with("//anon") && !path.starts_with("/dev/zero") &&
         !path.starts_with("/anon_hugepage");
}

std::string PathBeforeDeletion(std::string path) {
  constexpr std::string_view kDeleted = " (deleted)";
  if (path.ends_with(kDeleted)) path.resize(path.size() - kDeleted.size());
  return path;
}

// Every 64-bit process has the same vdso as weft itself.
std::shared_ptr<const OpenFile> OwnVdso() {
  for (const CodeMapping& mapping : ReadCodeMappings(getpid())) {
    if (mapping.path != kVdso) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): /proc gives the address as a number.
    const auto* image = reinterpret_cast<const char*>(mapping.start);
    return OpenFile::Adopt(MemoryFile({image, mapping.end - mapping.start}));
  }
  return nullptr;
}

// With no build id to compare, only its time shows that a file was overwritten in place.
bool WrittenSince(const OpenFile& file, uint64_t mapped_ns) {
  const uint64_t age_ns = NowNs(CLOCK_REALTIME) - file.identity().modified_ns;
  return mapped_ns != 0 && age_ns < NowNs() - mapped_ns;
}

Result<std::shared_ptr<const OpenFile>> OpenMappedFile(int tid, const std::string& path,
                                                       const CodeMapping& mapping) {
  std::string reason;
  // The last two outlive a deletion, but map_files needs privilege.
  for (const std::string& candidate :
       {fmt::format("/proc/{}/root{}", tid, path), path,
        fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, mapping.start, mapping.end),
        fmt::format("/proc/{}/exe", tid)}) {
    const auto file = OpenFile::Adopt(OpenRegularFile(candidate));
    if (candidate == path) reason = file ? "another file has taken its place" : ErrnoText();
    if (!file) continue;
    if (mapping.build_id.empty()) {
      if (file->identity().inode == mapping.inode && !WrittenSince(*file, mapping.mapped_ns))
        return file;
    } else if (const auto elf = ElfFile::Open(file); elf && elf->BuildId() == mapping.build_id) {
      return file;
    }
  }
  return Failure("{}", reason);
}

}  // namespace

ModuleRegistry::ModuleRegistry(CatalogBuilder& definitions,
                               std::vector<std::string> debug_directories)
    : definitions_(definitions), debug_directories_(std::move(debug_directories)) {
  debug_directories_.emplace_back("/usr/lib/debug");
}

const LoadedModule& ModuleRegistry::Resolve(int tid, const CodeMapping& mapping) {
  if (!HasFile(mapping.path)) return ResolveWithoutFile(mapping);
  const std::string path = PathBeforeDeletion(mapping.path);
  Key key{path, mapping.build_id, {}};
  if (const auto known = readable_.find(key); known != readable_.end()) return *known->second;

  const Result<std::shared_ptr<const OpenFile>> file = OpenMappedFile(tid, path, mapping);
  if (!file.ok()) {
    const LoadedModule*& module = unreadable_[key];
    if (module == nullptr) {
      module = &Add({path, mapping.build_id}, nullptr,
                    MakeUnreadableSymbolizer(path, Message(file.status())));
    }
    return *module;
  }
  const LoadedModule*& module = readable_[{path, "", (*file)->identity()}];
  if (module == nullptr) module = &AddFile(path, Protect(path, *file));
  if (!mapping.build_id.empty()) readable_[key] = module;
  return *module;
}

const LoadedModule& ModuleRegistry::ResolveWithoutFile(const CodeMapping& mapping) {
  const bool is_vdso = mapping.path == kVdso && mapping.start > UINT32_MAX;
  std::string name = "[anonymous]";
  if (mapping.path == kVdso) name = is_vdso ? kVdso : "[vdso32]";
  const LoadedModule*& module = readable_[{name, "", {}}];
  if (module == nullptr)
    module = is_vdso ? &AddFile(name, OwnVdso()) : &Add({name}, nullptr, nullptr);
  return *module;
}

const LoadedModule& ModuleRegistry::AddFile(const std::string& path,
                                            std::shared_ptr<const OpenFile> file) {
  auto binary = std::make_shared<const Binary>(Binary{std::move(file), path, debug_directories_});
  const std::unique_ptr<ElfFile> elf = binary->OpenElf();
  // Some runtimes keep the code that they generate in a file.
  if (!elf) return Add({path}, nullptr, nullptr);
  return Add({path, elf->BuildId()}, binary, MakeElfSymbolizer(binary));
}

const LoadedModule& ModuleRegistry::Add(Module module, std::shared_ptr<const Binary> binary,
                                        std::unique_ptr<Symbolizer> symbolizer) {
  const ModuleId id = definitions_.AddModule(std::move(module));
  by_id_.resize(Index(id) + 1);
  by_id_.back() = &modules_.emplace_back(id, std::move(binary), std::move(symbolizer));
  return modules_.back();
}

// `cp` overwrites a plugin in place, often before its last samples are named, so small files are
// copied. Packages replace theirs by renaming, which an open descriptor survives.
std::shared_ptr<const OpenFile> ModuleRegistry::Protect(const std::string& path,
                                                        std::shared_ptr<const OpenFile> file) {
  const uint64_t size = file->identity().size;
  if (path.starts_with("/usr/") || path.starts_with("/lib") || size > kLargestCopy ||
      copied_bytes_ + size > kCopyBudget) {
    return file;
  }
  copied_bytes_ += size;
  std::shared_ptr<const OpenFile> copy = file->Copy();
  return copy ? copy : file;
}

}  // namespace weft
