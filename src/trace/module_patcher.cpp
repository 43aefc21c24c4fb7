#include "trace/module_patcher.h"

#include <algorithm>

#include "inject/code_writer.h"
#include "inject/loader_list.h"
#include "trace/trace_gaps.h"

namespace weft {

ModulePatcher::ModulePatcher(const PatchServices& services, PatchHost& host,
                             const ProcessMemory& memory, RuntimePlace runtime, int tid, int pid)
    : services_(services),
      host_(host),
      memory_(memory),
      runtime_(runtime),
      tid_(tid),
      pid_(pid),
      table_(memory, runtime),
      maps_(ReadMaps(tid)),
      code_(ParseCodeMappings(maps_)),
      ranges_(ParseMappedRanges(maps_)),
      room_(maps_) {}

void ModulePatcher::PatchResident(const PlannedModule& module, uint64_t bias) {
  const uint64_t key =
      module.layout.dynamic != 0 ? module.layout.dynamic : module.layout.extent.end;
  Patch(module, bias, {.key = bias + key, .is_resident = 1});
}

void ModulePatcher::FollowLoader(uint64_t loader_state) {
  const std::optional<std::vector<LoaderEntry>> loaded = ReadLoaderList(memory_, loader_state);
  if (!loaded) return;
  for (size_t i = 0; i < table_.entries().size(); ++i) {
    const ModuleEntry entry = table_.entries()[i];
    if (entry.key == 0 || entry.is_resident != 0 ||
        std::ranges::find(*loaded, entry.key, &LoaderEntry::dynamic) != loaded->end()) {
      continue;
    }
    if (table_.Retire(i).ok() && entry.stub_size != 0) host_.UnmapStubs(i);
  }
  for (const LoaderEntry& module : *loaded) {
    if (module.dynamic != 0 && !table_.Lists(module.dynamic)) {
      PatchLoaded(module.bias, module.dynamic);
    }
  }
}

// The loader's name for a module may be relative, or lie in another root, so its file is taken from
// the mapping that holds its dynamic section. The vdso, and a library of data, have no code to
// find.
void ModulePatcher::PatchLoaded(uint64_t bias, uint64_t dynamic) {
  const auto holder = std::ranges::upper_bound(ranges_, dynamic, {}, &MappedRange::end);
  const uint64_t inode = holder != ranges_.end() ? holder->inode : 0;
  std::optional<Gap> gap;
  for (const CodeMapping& mapping : code_) {
    if (inode == 0 || mapping.inode != inode) continue;
    const auto module = services_.plans.Plan(tid_, mapping, ModulePlans::Role::kLibrary);
    // The same file can be loaded several times.
    if (module.ok() && (*module)->layout.Bias(mapping) == bias) {
      Patch(**module, bias, {.key = dynamic});
      return;
    }
    gap = UnpatchedModuleGap(mapping.path, module.ok() ? NotMappedAsFileSays() : module.status());
  }
  if (gap && IsRunning(tid_)) services_.outbox.Put(*gap);
  table_.Add({.key = dynamic}).IgnoreError();
}

void ModulePatcher::Patch(const PlannedModule& module, uint64_t bias, ModuleEntry entry) {
  const ModulePatch wanted = services_.plans.PatchOf(module);
  const Status status = wanted.plan ? Install(module, wanted, bias, entry) : table_.Add(entry);
  if (status.ok() || !IsRunning(tid_)) return;
  services_.outbox.Put(UnpatchedModuleGap(module.binary->path, status));
  // Its code is about to run, so it must not be tried again.
  if (!table_.Lists(entry.key)) table_.Add(entry).IgnoreError();
}

Status ModulePatcher::Install(const PlannedModule& module, const ModulePatch& wanted, uint64_t bias,
                              ModuleEntry entry) {
  const AddressRange extent{bias + module.layout.extent.start, bias + module.layout.extent.end};
  const uint64_t page_mask = getpagesize() - 1;
  entry.stub_size = (wanted.plan->stub_size() + page_mask) & ~page_mask;
  WEFT_ASSIGN(entry.stub_start, MapStubsNear(extent, entry.stub_size));
  LinkedPatch patch = wanted.plan->Link({.bias = bias,
                                         .stub_address = entry.stub_start,
                                         .event_entry = runtime_.base + runtime_.image->event_entry,
                                         .hook_entry = runtime_.base + runtime_.image->hook_entry,
                                         .value_entry = runtime_.base + runtime_.image->value_entry,
                                         .first_function = wanted.first_function});
  entry.eh_frame_hdr = patch.eh_frame_hdr;
  WEFT_TRY(memory_.Write(entry.stub_start, patch.stubs));
  WEFT_TRY(table_.Add(entry));
  services_.hidden.Add(pid_, entry.stub_start, patch.stubs);
  WEFT_ASSIGN(const CodeWriter writer, CodeWriter::Prepare(memory_, patch.writes));
  return host_.WhileHeld([&] { return writer.Apply(memory_); });
}

Result<uint64_t> ModulePatcher::MapStubsNear(AddressRange module, uint64_t size) {
  // Another thread may map something at the chosen place first.
  constexpr int kTries = 4;
  for (int i = 0; i < kTries; ++i) {
    const std::optional<uint64_t> hint = room_.Find(module, size);
    if (!hint) break;
    WEFT_ASSIGN(const uint64_t start, host_.MapStubs(*hint, size));
    room_.Occupy({start, start + size});
    if (StubsReach(module, {start, start + size})) return start;
    room_ = StubRoom(ReadMaps(tid_));
  }
  return Failure("there is no free memory within a jump of it; use --sample on it");
}

}  // namespace weft
