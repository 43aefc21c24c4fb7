#include "trace/loaded_modules.h"

#include "trace/trace_gaps.h"

namespace weft {
namespace {

Result<PlacedModule> FindResident(int tid, const MappedRange& code, ModuleRole role,
                                  ModulePlans& plans) {
  WEFT_ASSIGN(const PlannedModule* module, plans.Plan(tid, code.AsCode(), role));
  if (module->is_executable) WEFT_TRY(module->refusal);
  const std::optional<uint64_t> bias = module->layout.Bias(code.AsCode());
  if (!bias) return NotMappedAsFileSays();
  const ModuleLayout& layout = module->layout;
  return PlacedModule{*bias + (layout.dynamic != 0 ? layout.dynamic : layout.extent.end), true,
                      module, *bias};
}

const MappedRange* FindCodeFrom(const MemoryMap& map, uint64_t start) {
  const uint64_t inode = map.InodeAt(start);
  for (const MappedRange& range : map.ranges()) {
    if (inode != 0 && range.inode == inode && range.is_code && range.end > start) return &range;
  }
  return nullptr;
}

}  // namespace

Result<std::vector<PlacedModule>> FindResidents(int tid, const MemoryMap& map, ModulePlans& plans) {
  const AuxiliaryVector auxiliary = ReadAuxiliaryVector(tid);
  // A 32-bit program's vector reads as nonsense, and its file says why it is refused.
  const MappedRange* executable = FindCodeFrom(map, auxiliary.entry);
  const uint64_t inode = InodeOf(fmt::format("/proc/{}/exe", tid));
  for (const MappedRange& range : map.ranges()) {
    if (executable == nullptr && inode != 0 && range.inode == inode && range.is_code) {
      executable = &range;
    }
  }
  if (executable == nullptr) return NotMappedAsFileSays();
  std::vector<PlacedModule> residents(1);
  WEFT_ASSIGN(residents.back(), FindResident(tid, *executable, ModuleRole::kExecutable, plans));
  if (const MappedRange* loader = FindCodeFrom(map, auxiliary.loader_base)) {
    WEFT_ASSIGN(residents.emplace_back(), FindResident(tid, *loader, ModuleRole::kLoader, plans));
  }
  return residents;
}

// The loader's name for a module may be relative, or lie in another root, so its file is taken from
// the mapping that holds its dynamic section. The vdso, and a library of data, have no code to
// find.
PlacedModule FindLibrary(int tid, const MemoryMap& map, LoaderEntry entry, ModulePlans& plans) {
  PlacedModule library{.key = entry.dynamic, .bias = entry.bias};
  const uint64_t inode = map.InodeAt(entry.dynamic);
  for (const MappedRange& range : map.ranges()) {
    if (inode == 0 || range.inode != inode || !range.is_code) continue;
    const auto module = plans.Plan(tid, range.AsCode(), ModuleRole::kLibrary);
    // The same file can be loaded several times.
    if (module.ok() && (*module)->layout.Bias(range.AsCode()) == entry.bias) {
      return {.key = entry.dynamic, .planned = *module, .bias = entry.bias};
    }
    library.gap =
        UnpatchedModuleGap(range.name, module.ok() ? NotMappedAsFileSays() : module.status());
  }
  return library;
}

uint64_t LoaderStateOf(const std::vector<PlacedModule>& residents) {
  uint64_t state = 0;
  for (const PlacedModule& module : residents) {
    const LoaderSymbols& loader = module.planned->loader;
    if (loader.changed != 0 && loader.state != 0) state = module.bias + loader.state;
  }
  return state;
}

}  // namespace weft
