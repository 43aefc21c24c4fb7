#include "inject/tracee.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/files.h"
#include "process/procfs.h"

namespace weft {
namespace {

constexpr int kSystemCallStop = SIGTRAP | 0x80;
constexpr int kExecStop = SIGTRAP | (PTRACE_EVENT_EXEC << 8);
constexpr int kRestartAlways = -513;  // ERESTARTNOINTR

// A signal handler can come between the hook and the exec, and need not return.
constexpr int kMostStopsBeforeExec = 1000;

Status ExplainRefusal(int tid, int error) {
  if (error == ESRCH) return Failure("it has ended; nothing can be done");
  if (ReadStatusNumber(tid, "TracerPid").value_or(0) != 0) {
    return Failure("a debugger or another tracer holds it; run it without that one");
  }
  const int64_t yama = ReadNumberFile("/proc/sys/kernel/yama/ptrace_scope").value_or(0);
  if (yama >= 2) {
    return absl::PermissionDeniedError(fmt::format(
        "ptrace is denied, as kernel.yama.ptrace_scope is {}; {}", yama,
        yama == 2 ? "record as root, or set that sysctl to 1" : "set it to 1 and reboot"));
  }
  return absl::PermissionDeniedError(fmt::format(
      "ptrace is denied ({}); if the process has changed its user or cannot be dumped, record as "
      "root. In a container, allow ptrace in its seccomp profile (docker run "
      "--cap-add=SYS_PTRACE); in a systemd unit, add @debug to SystemCallFilter",
      ErrnoText(error)));
}

}  // namespace

Result<std::unique_ptr<Tracee>> Tracee::Seize(int tid, const std::atomic<bool>& cancelled) {
  if (ptrace(PTRACE_SEIZE, tid, nullptr, long{PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD}) != 0) {
    return ExplainRefusal(tid, errno);
  }
  auto tracee = std::make_unique<Tracee>(tid, cancelled);
  ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  if (!tracee->AwaitStop()) return ExplainRefusal(tid, ESRCH);
  return tracee;
}

// One that is not stopped cannot be detached; the kernel lets it go when this thread ends.
Tracee::~Tracee() { ptrace(PTRACE_DETACH, tid_, nullptr, long{pending_signal_}); }

std::optional<int> Tracee::AwaitStop() {
  // An exec changes the tid, so look at all of this thread's tracees, of which there is one. An
  // exit is left for the process's parent, which may be weft's main thread.
  constexpr int kOwnTracees = __WALL | __WNOTHREAD;
  while (true) {
    siginfo_t info{};
    if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOWAIT | kOwnTracees) != 0) {
      if (errno == EINTR && !cancelled_) continue;
      return std::nullopt;
    }
    if (info.si_code != CLD_TRAPPED) return std::nullopt;
    tid_ = std::exchange(info.si_pid, 0);
    if (waitid(P_PID, tid_, &info, WSTOPPED | WNOHANG | kOwnTracees) != 0 || info.si_pid == 0) {
      continue;
    }
    const bool delivers_signal = info.si_status < NSIG;
    pending_signal_ = delivers_signal ? info.si_status : 0;
    saw_exec_ = saw_exec_ || info.si_status == kExecStop;
    return info.si_status;
  }
}

std::optional<ThreadRegisters> Tracee::Registers() const {
  ThreadRegisters registers{};
  iovec place{&registers, sizeof registers};
  if (ptrace(PTRACE_GETREGSET, tid_, long{NT_PRSTATUS}, &place) != 0) return std::nullopt;
  return registers;
}

bool Tracee::SetRegisters(ThreadRegisters registers) const {
  iovec place{&registers, sizeof registers};
  return ptrace(PTRACE_SETREGSET, tid_, long{NT_PRSTATUS}, &place) == 0;
}

// A job-control stop is run through; the kernel puts the thread back into it at the detach.
bool Tracee::RunToSystemCall() {
  while (ptrace(PTRACE_SYSCALL, tid_, nullptr, long{std::exchange(pending_signal_, 0)}) == 0) {
    const std::optional<int> stop = AwaitStop();
    if (!stop) break;
    if (*stop == kSystemCallStop) return true;
  }
  return false;
}

Tracee::Exec Tracee::RunThroughExec(const std::function<bool(const SystemCall&)>& may_follow) {
  for (int stops = 0; stops < kMostStopsBeforeExec; ++stops) {
    std::optional<ThreadRegisters> registers = RunToSystemCall() ? Registers() : std::nullopt;
    if (!registers) return Exec::kLost;
    const SystemCall call = SystemCallOf(*registers);
    if (call.number != SYS_execve && call.number != SYS_execveat) continue;
    if (!may_follow(call)) return Exec::kDeclined;
    if (!RunToSystemCall()) return Exec::kLost;
    if (std::exchange(saw_exec_, false)) return Exec::kDone;
    registers = Registers();
    if (registers && ResultOf(*registers) != kRestartAlways) break;
  }
  return Exec::kFailed;
}

}  // namespace weft
