#include "trace/running_process.h"

#include <algorithm>

#include "inject/access.h"
#include "inject/earlier_runtime.h"

namespace weft {

Result<RunningProcess> RunningProcess::Open(int pid) {
  const std::optional<int> tid = RunningThread(pid);
  if (!tid) return ProcessHasEnded();
  if (IsKernelThread(*tid)) return Failure("it is a thread of the kernel; use --sample");
  WEFT_ASSIGN(ProcessMemory memory, ProcessMemory::Open(*tid));
  MemoryMap map = MemoryMap::Of(*tid);
  const std::optional<RuntimePlace> runtime = FindRuntime(memory, map);
  return RunningProcess{pid, *tid, std::move(memory), std::move(map), runtime};
}

Status RunningProcess::FindModules(ModulePlans& plans) {
  Result<std::vector<PlacedModule>> residents = FindResidents(tid, map, plans);
  if (!residents.ok()) {
    if (!IsRunning(tid)) return ProcessHasEnded();
    // Its old memory is gone, or its new memory is not yet filled.
    const bool is_in_exec = ReadAuxiliaryVector(tid).entry == 0 || map.ranges().empty() ||
                            memory.IsGone() ||
                            (residents.status() == NotMappedAsFileSays() &&
                             MemoryMap::Of(tid).ranges().size() != map.ranges().size());
    return is_in_exec ? KeepsChanging() : residents.status();
  }
  modules = *std::move(residents);
  loader_state = LoaderStateOf(modules);
  if (loader_state == 0) return Ok();
  const auto libraries = ReadLoaderList(memory, loader_state).value_or(std::vector<LoaderEntry>());
  map = MemoryMap::Of(tid);  // after the list, so that it holds all of that
  // The loader is listed among the libraries of the start, and dlopen adds at the end.
  const auto loader = std::ranges::find(libraries, modules.back().key, &LoaderEntry::dynamic);
  for (auto library = libraries.begin(); library != libraries.end(); ++library) {
    if (library->dynamic != 0 &&
        std::ranges::count(modules, library->dynamic, &PlacedModule::key) == 0) {
      modules.push_back(FindLibrary(tid, map, *library, plans));
      modules.back().came_at_start = loader != libraries.end() && library < loader;
    }
  }
  return Ok();
}

Status RunningProcess::Claim() const {
  const bool is_ours = memory.TryLock();
  const std::optional<int> recorder = FindLiveRecorder(memory, MemoryMap::Of(tid));
  if (is_ours && !recorder) return CheckNotDebugged(tid);
  return Failure(
      "another weft{} is tracing it; end that one first, or change what it traces with weft ctl {} "
      "enable",
      recorder.value_or(0) != 0 ? fmt::format(" (pid {})", *recorder) : "", pid);
}

AddressRange RunningProcess::Vdso() const {
  const auto range = std::ranges::find(map.ranges(), "[vdso]", &MappedRange::name);
  return range != map.ranges().end() ? AddressRange{range->start, range->end} : AddressRange{};
}

bool RunningProcess::BorrowsMemory() const {
  const auto parent = static_cast<int>(ReadStatusNumber(tid, "PPid").value_or(0));
  return ShareMemory(tid, RunningThread(parent).value_or(parent));
}

}  // namespace weft
