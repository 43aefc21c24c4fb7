#include "trace/program_setup.h"

#include <elf.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "trace/trace_gaps.h"

namespace weft {
namespace {

class StoppedHost final : public PatchHost {
 public:
  explicit StoppedHost(RemoteCaller& caller) : caller_(caller) {}

  Result<uint64_t> MapStubs(uint64_t hint, uint64_t size) override {
    return caller_.Call(
        "mmap",
        {SYS_mmap, {hint, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, ~uint64_t{0}}});
  }
  void UnmapStubs(size_t /*table_index*/) override {}  // a new program has unloaded nothing
  Status WhileHeld(const std::function<Status()>& write) override { return write(); }

 private:
  RemoteCaller& caller_;
};

struct Resident {
  const PlannedModule* module;
  uint64_t bias;
};

// The executable, and the loader if it has one.
Result<std::vector<Resident>> PlanResidents(int tid, ModulePlans& plans) {
  const uint64_t executable_inode = InodeOf(fmt::format("/proc/{}/exe", tid));
  std::vector<Resident> residents;
  uint64_t last_inode = 0;
  for (const CodeMapping& mapping : ReadCodeMappings(tid)) {
    if (mapping.inode == 0 || mapping.inode == std::exchange(last_inode, mapping.inode)) continue;
    WEFT_ASSIGN(const PlannedModule* module,
                plans.Plan(tid, mapping,
                           mapping.inode == executable_inode ? ModulePlans::Role::kExecutable
                                                             : ModulePlans::Role::kLoader));
    if (module->is_executable) WEFT_TRY(module->refusal);
    const std::optional<uint64_t> bias = module->layout.Bias(mapping);
    if (!bias) return NotMappedAsFileSays();
    residents.push_back({module, *bias});
  }
  return residents;
}

}  // namespace

Result<PreparedProgram> SetUpProgram(Tracee& tracee, const PatchServices& services,
                                     const RuntimeChoices& choices, const SeccompFilters* filters) {
  const int pid = tracee.tid();
  WEFT_ASSIGN(const ProcessMemory memory, ProcessMemory::Open(pid));
  WEFT_ASSIGN(const std::vector<Resident> residents, PlanResidents(pid, services.plans));
  WEFT_ASSIGN(const auto caller, RemoteCaller::Create(tracee, memory, filters));
  PreparedProgram program;
  WEFT_ASSIGN(program.runtime, InstallRuntime(*caller, memory, choices, filters));
  const RuntimePlace place = program.runtime.place;
  services.hidden.Add(pid, place.base, place.image->bytes);

  StoppedHost host(*caller);
  ModulePatcher patcher(services, host, memory, place, pid, pid);
  bool has_loader_hook = false;
  for (const auto& [module, bias] : residents) {
    if (module->loader.changed != 0 && module->loader.state != 0) {
      has_loader_hook = true;
      memory
          .WriteValue(place.State(offsetof(PrivateState, settings.loader_state)),
                      bias + module->loader.state)
          .IgnoreError();
    }
    patcher.PatchResident(*module, bias);
    if (module->loader.find_object != 0) program.unwinds_stubs = true;
  }
  program.follows_loader = has_loader_hook && residents.size() > 1;
  if (residents.size() > 1 && !has_loader_hook) {
    services.outbox.Put(UnpatchedModuleGap(
        "libraries", Failure("weft cannot follow this loader; use --sample on them")));
  }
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
