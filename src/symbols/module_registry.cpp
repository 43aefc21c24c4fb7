#include "symbols/module_registry.h"

#include <unistd.h>

#include "base/files.h"
#include "base/status.h"
#include "symbols/mapped_file.h"

namespace weft {
namespace {

constexpr std::string_view kVdso = "[vdso]";
constexpr uint64_t kLargestCopy = 4 << 20;
constexpr uint64_t kCopyBudget = 32 << 20;

bool HasFile(std::string_view path) {
  return path.starts_with('/') && !path.starts_with("//anon") && !path.starts_with("/dev/zero") &&
         !path.starts_with("/anon_hugepage");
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

}  // namespace

ModuleRegistry::ModuleRegistry(CatalogBuilder& definitions,
                               std::vector<std::string> debug_directories)
    : definitions_(definitions),
      debug_directories_(std::move(debug_directories)),
      latest_limit_(std::min(sysconf(_SC_OPEN_MAX) / 8, 128L)) {}

ModuleHandle ModuleRegistry::Resolve(int tid, const CodeMapping& mapping) {
  ModuleHandle module =
      HasFile(mapping.path) ? ResolveFile(tid, mapping) : ResolveWithoutFile(mapping);
  std::erase(latest_, module);
  latest_.push_back(module);
  if (latest_.size() > latest_limit_) latest_.pop_front();
  return module;
}

ModuleHandle ModuleRegistry::ResolveFile(int tid, const CodeMapping& mapping) {
  const std::string path = PathBeforeDeletion(mapping.path);
  const Key key{path, mapping.build_id, {}};
  if (const auto known = readable_.find(key); known != readable_.end()) {
    if (ModuleHandle module = Find(known->second)) return module;
  }
  const Result<std::shared_ptr<const OpenFile>> file = OpenMappedFile(tid, path, mapping);
  if (!file.ok()) {
    ModuleId& id = unreadable_[key];
    if (id == ModuleId{}) {
      id = AddWithoutFile({path, mapping.build_id},
                          MakeUnreadableSymbolizer(path, Message(file.status())))
               ->id;
    }
    return Find(id);
  }
  ModuleHandle module = Adopt(path, *file);
  if (!mapping.build_id.empty()) readable_[key] = module->id;
  return module;
}

ModuleHandle ModuleRegistry::Adopt(const std::string& path, std::shared_ptr<const OpenFile> file) {
  ModuleId& id = readable_[{path, "", file->identity()}];
  ModuleHandle module = Find(id);
  if (!module) module = AddFile(path, std::move(file));
  id = module->id;
  return module;
}

ModuleHandle ModuleRegistry::ResolveWithoutFile(const CodeMapping& mapping) {
  const bool is_vdso = mapping.path == kVdso && mapping.start > UINT32_MAX;
  std::string name = "[anonymous]";
  if (mapping.path == kVdso) name = is_vdso ? kVdso : "[vdso32]";
  ModuleId& id = readable_[{name, "", {}}];
  ModuleHandle module = Find(id);
  if (!module) module = is_vdso ? AddFile(name, OwnVdso()) : AddWithoutFile({name}, nullptr);
  id = module->id;
  return module;
}

ModuleHandle ModuleRegistry::AddFile(const std::string& path,
                                     std::shared_ptr<const OpenFile> file) {
  LoadedModule loaded;
  if (file && ShouldCopy(path, file->identity().size)) {
    if (std::shared_ptr<const OpenFile> copy = file->Copy()) file = std::move(copy);
    loaded.copied_bytes = file->identity().size;
  }
  const std::unique_ptr<ElfFile> elf = ElfFile::Open(file);
  // Some runtimes keep the code that they generate in a file.
  if (!elf) return AddWithoutFile({path}, nullptr);
  loaded.binary =
      std::make_shared<const Binary>(Binary{file, path, debug_directories_, elf->BuildId()});
  loaded.unwind_table = std::make_unique<UnwindTable>(loaded.binary);
  loaded.symbolizer = MakeElfSymbolizer(loaded.binary);
  return Add({path, elf->BuildId()}, std::move(loaded));
}

ModuleHandle ModuleRegistry::AddWithoutFile(Module module, std::unique_ptr<Symbolizer> symbolizer) {
  return permanent_.emplace_back(Add(std::move(module), {.symbolizer = std::move(symbolizer)}));
}

ModuleHandle ModuleRegistry::Add(Module module, LoadedModule loaded) {
  loaded.id = definitions_.AddModule(std::move(module));
  by_id_.resize(Index(loaded.id) + 1);
  auto handle = std::make_shared<const LoadedModule>(std::move(loaded));
  by_id_.back() = handle;
  return handle;
}

// `cp` overwrites a plugin in place, often before its last samples are named, so small files are
// copied. Packages replace theirs by renaming, which an open descriptor survives.
bool ModuleRegistry::ShouldCopy(const std::string& path, uint64_t size) const {
  if (path.starts_with("/usr/") || path.starts_with("/lib") || size > kLargestCopy) return false;
  for (const auto& known : by_id_) {
    if (const ModuleHandle module = known.lock()) size += module->copied_bytes;
  }
  return size <= kCopyBudget;
}

}  // namespace weft
