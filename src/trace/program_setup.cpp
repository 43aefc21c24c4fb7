#include "trace/program_setup.h"

#include <elf.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "trace/trace_gaps.h"

namespace weft {

Result<PreparedProgram> SetUpProgram(Tracee& tracee, const PatchServices& services,
                                     const RuntimeChoices& choices, const SeccompFilters* filters) {
  const int pid = tracee.tid();
  WEFT_ASSIGN(const ProcessMemory memory, ProcessMemory::Open(pid));
  WEFT_ASSIGN(const std::vector<PlacedModule> residents,
              FindResidents(pid, MemoryMap::Of(pid), services.plans));
  WEFT_ASSIGN(const auto caller, RemoteCaller::Create(tracee, memory, filters));
  services.hidden.AddDetour(pid, caller->detour(), DetourCode().size());
  WEFT_ASSIGN(const RuntimePlace place, MapRuntime(*caller, memory, choices));
  PreparedProgram program{.code = std::make_shared<ProgramCode>(services.plans.wants_stacks())};
  WEFT_ASSIGN(program.runtime, StartRuntime(*caller, memory, place, choices, filters));
  program.runtime.Equip(caller->registers());
  // Now, before any patch needs them, in case weft dies before it lets go.
  WEFT_TRY(caller->Settle());
  services.hidden.Add(pid, place.base, place.image->bytes);
  program.code->AddImage(pid, place.base, place.image->bytes);
  program.code->AddVdso(pid);

  const uint64_t loader_state = LoaderStateOf(residents);
  WEFT_TRY(SetLoaderState(memory, place, loader_state));
  StoppedHost host(*caller);
  ModulePatcher patcher(services, host, memory, place, program.code, pid, pid);
  for (const PlacedModule& module : residents) {
    patcher.Patch(module);
    if (module.planned->loader.find_object != 0) program.unwinds_stubs = true;
  }
  program.follows_loader = loader_state != 0 && residents.size() > 1;
  if (residents.size() > 1 && loader_state == 0) services.outbox.Put(UnknownLoaderGap());
  return program;
}

bool RunsScript(int tid) {
  const Result<ProcessMemory> memory = ProcessMemory::Open(tid);
  if (!memory.ok()) return false;
  std::string path = memory->Read(ReadAuxiliaryVector(tid).exec_path, PATH_MAX);
  path.resize(std::min(path.size(), path.find('\0')));
  if (!path.starts_with('/')) path = fmt::format("/proc/{}/cwd/{}", tid, path);
  return InodeOf(path) != InodeOf(fmt::format("/proc/{}/exe", tid));
}

void ForceExit(Tracee& tracee, int status) {
  if (const Result<ProcessMemory> memory = ProcessMemory::Open(tracee.tid()); memory.ok()) {
    if (const auto caller = RemoteCaller::Create(tracee, *memory, nullptr); caller.ok()) {
      (*caller)->Call("exit", {SYS_exit_group, {static_cast<uint64_t>(status)}}).IgnoreError();
      return;
    }
  }
  kill(tracee.tid(), SIGKILL);
}

}  // namespace weft
