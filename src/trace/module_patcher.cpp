#include "trace/module_patcher.h"

#include <algorithm>

#include "inject/code_writer.h"
#include "trace/trace_gaps.h"

namespace weft {

ModulePatcher::ModulePatcher(const PatchServices& services, PatchHost& host,
                             const ProcessMemory& memory, RuntimePlace runtime,
                             std::shared_ptr<ProgramCode> code, int tid, int pid)
    : services_(services),
      host_(host),
      memory_(memory),
      runtime_(runtime),
      code_(std::move(code)),
      tid_(tid),
      pid_(pid),
      table_(memory, runtime),
      map_(MemoryMap::Of(tid)),
      room_(map_) {}

void ModulePatcher::FollowLoader(uint64_t loader_state) {
  const std::optional<std::vector<LoaderEntry>> loaded = ReadLoaderList(memory_, loader_state);
  if (!loaded) return;
  for (const size_t index : table_.RetireAllBut(*loaded)) host_.UnmapStubs(index);
  for (const LoaderEntry& module : *loaded) {
    if (module.dynamic != 0 && !table_.Lists(module.dynamic)) {
      Patch(FindLibrary(tid_, map_, module, services_.plans));
    }
  }
}

void ModulePatcher::Patch(const PlacedModule& module) {
  std::optional<Gap> gap = module.gap;
  const ModulePatch wanted =
      module.planned != nullptr ? services_.plans.PatchOf(*module.planned) : ModulePatch{};
  code_->Add(pid_, module.planned, module.bias);
  // The traps come first, so that a module gets no jump without them.
  Status status = services_.traps.Arm(code_, pid_, module);
  if (status.ok() && wanted.plan) status = Install(module, wanted);
  // Its code is about to run, so it must not be tried again.
  status.Update(table_.List(module.key, module.is_resident));
  if (!status.ok() && module.planned != nullptr) {
    gap = UnpatchedModuleGap(module.planned->binary->path, status);
    if (!module.planned->probes.empty()) services_.plans.NoteProbesFailed(status);
  }
  if (gap && !absl::IsCancelled(status) && IsRunning(tid_)) services_.outbox.Put(*gap);
}

Status ModulePatcher::Install(const PlacedModule& module, const ModulePatch& wanted) {
  WEFT_ASSIGN(ModuleEntry entry, MapStubsOf(module, *wanted.plan, host_, room_, tid_));
  const LinkedPatch patch = LinkAt(entry, module, wanted, runtime_);
  WEFT_TRY(memory_.Write(entry.stub_start, patch.stubs));
  WEFT_ASSIGN(const size_t index, table_.Add(entry));
  services_.hidden.Add(pid_, entry.stub_start, patch.stubs);
  code_->AddImage(pid_, entry.stub_start, patch.stubs);
  const PatchLedger ledger = ReadLedger(patch.stubs, entry.stub_start).value_or(PatchLedger{});
  WEFT_ASSIGN(const CodeWriter writer, CodeWriter::Prepare(memory_, {}, ledger));
  return host_.WhileHeld([&] {
    WEFT_TRY(table_.MarkPatched(index, true));
    return writer.Apply(memory_);
  });
}

}  // namespace weft
