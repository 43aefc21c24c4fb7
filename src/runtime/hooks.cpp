// What the runtime does when the program is about to exec, exit, load code or unwind.
#include <link.h>
#include <sched.h>
#include <sys/prctl.h>

#include <cerrno>
#include <ctime>

#include "runtime/runtime.h"
#include "runtime/site_abi.h"

namespace weft::runtime {
namespace {

// glibc's struct dl_find_object, which older headers lack.
struct FoundObject {
  uint64_t flags;
  uint64_t map_start;
  uint64_t map_end;
  uint64_t link_map;
  uint64_t eh_frame_hdr;
};

// An unwinder that starts in a signal handler may meet a stub, of which the loader knows nothing.
bool FindObject(uint64_t address, FoundObject& found) {
  const auto holds = [&](uint64_t start, uint64_t size, uint64_t eh_frame_hdr) {
    if (address - start >= size) return false;
    found = {0, start, start + size, 0, eh_frame_hdr};
    return true;
  };
  if (holds(AddressOf(&weft_code), kRuntimeCodeSize, Settings().eh_frame_hdr)) return true;
  const uint64_t count = __atomic_load_n(&weft_state.module_count, __ATOMIC_ACQUIRE);
  for (uint64_t i = 0; i < count; ++i) {
    const ModuleEntry& module = weft_state.modules[i];
    const uint64_t size = __atomic_load_n(&module.stub_size, __ATOMIC_ACQUIRE);
    if (holds(module.stub_start, size, module.eh_frame_hdr)) return true;
  }
  return false;
}

// Only a thread with a ring can be inside a traced call, whose time this then adds to.
Answer AskForPatches() {
  const uint64_t start = Now();
  const Answer answer = Ask(Request::kPatchModules);
  if (RingHeader* ring = OwnRing()) ring->paused += Now() - start;
  return answer;
}

void LoaderChanged() {
  const auto* loader = At<const r_debug>(Settings().loader_state);
  if (loader != nullptr && loader->r_state != r_debug::RT_CONSISTENT) return;
  const Answer answer = Settings().missed_a_load != 0 ? Answer::kNone : AskForPatches();
  if (answer != Answer::kDone) Settings().missed_a_load = 1;
  if (answer == Answer::kNone) Note(Mishap::kLoadUnseen);
}

void BeforeSeccomp(bool strict, uint64_t program_address) {
  if (strict) {
    Withdraw(Mishap::kClockForbidden);  // this mode makes the cycle counter fault
    return;
  }
  // Programs pass null, or worse, to see whether the kernel has filters at all.
  if (!MayBeReadable(program_address)) return;
  const sock_fprog& program = *At<const sock_fprog>(program_address);
  if (program.len == 0 || program.len > BPF_MAXINSNS || !MayBeReadable(AddressOf(program.filter))) {
    return;
  }
  MapSpareRings();  // while that is still allowed
  weft_state.filters.Add(program.filter, program.len);
  // The vdso makes this call, unchecked, if it cannot read the kernel's clock source.
  if (timespec now{}; Settings().uses_cycle_counter == 0 &&
                      Call(SYS_clock_gettime, CLOCK_MONOTONIC, AddressOf(&now)) == -EPERM) {
    Withdraw(Mishap::kClockForbidden);
  }
}

void BeforeClone(uint64_t flags) {
  if ((flags & (CLONE_VM | CLONE_SETTLS)) == CLONE_VM) {
    BeforeSharingThreadPointer((flags & CLONE_VFORK) != 0);
  }
}

void BeforeClone3(uint64_t arguments) {
  if (MayBeReadable(arguments)) BeforeClone(*At<const uint64_t>(arguments));
}

// The recorder learns how calls end from a ring.
void BeforeEnding() {
  if (Settings().was_attached != 0 && OwnRing() == nullptr) ClaimRing();
}

void BeforeSystemCall(const SavedRegisters& registers) {
  const auto [first, second, third] = registers.arguments();
  const auto option = static_cast<uint32_t>(first);
  switch (registers.system_call()) {
    case SYS_clone: BeforeClone(first); break;
    case SYS_clone3: BeforeClone3(first); break;
    case SYS_exit:
      BeforeEnding();
      BeforeThreadExit();
      break;
    case SYS_exit_group:
      BeforeEnding();
      BeforeProcessExit();
      break;
    case SYS_execve:
    case SYS_execveat:
      BeforeEnding();
      BeforeExec();
      if (Ask(Request::kFollowExec) == Answer::kNone) Note(Mishap::kExecUnseen);
      break;
    case SYS_seccomp:
      // The same call with flags is only a probe.
      if (option == SECCOMP_SET_MODE_STRICT && second == 0) BeforeSeccomp(true, 0);
      if (option == SECCOMP_SET_MODE_FILTER) BeforeSeccomp(false, third);
      break;
    case SYS_prctl:
      if (option == PR_SET_SECCOMP) BeforeSeccomp(second == SECCOMP_MODE_STRICT, third);
      if (option == PR_SET_TSC && second == PR_TSC_SIGSEGV) Withdraw(Mishap::kClockForbidden);
      break;
#if defined(__x86_64__)
    case SYS_vfork: BeforeClone(CLONE_VM | CLONE_VFORK); break;
    case kSetRingRegisterCall:
      if (option == kSetRingRegisterOption) Withdraw(Mishap::kRegisterTaken);
      break;
#else
    case SYS_munmap:
      // Of its own stack, which it can only do on its way out.
      if (AddressOf(&registers) - first >= second) break;
      BeforeEnding();
      BeforeThreadExit();
      break;
#endif
    default: break;
  }
}

}  // namespace

// True if it has answered for the hooked function.
extern "C" bool weft_run_hook(uint32_t id, SavedRegisters& registers) {
  const auto kind = static_cast<HookKind>(id);
  if (kind == HookKind::kFindObject) {
    const auto [address, found, unused] = registers.arguments();
    if (!FindObject(address, *At<FoundObject>(found))) return false;
    registers.SetResult(0);
    return true;
  }
  if (Settings().switched_off != 0) return false;
  if (kind == HookKind::kLoaderChanged) LoaderChanged();
  if (kind == HookKind::kClone) BeforeClone(registers.arguments()[0]);
  if (kind == HookKind::kClone3) BeforeClone3(registers.arguments()[0]);
  if (kind == HookKind::kSystemCall) BeforeSystemCall(registers);
  return false;
}

}  // namespace weft::runtime
