#include "inject/tracee.h"

#include <elf.h>
#include <linux/filter.h>
#include <linux/rseq.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "inject/access.h"
#include "process/procfs.h"

namespace weft {
namespace {

constexpr int kSystemCallStop = SIGTRAP | 0x80;
constexpr int kExecStop = SIGTRAP | (PTRACE_EVENT_EXEC << 8);
constexpr int kRestartAlways = -513;  // ERESTARTNOINTR

// A stop mostly comes sooner than an idle CPU wakes, unless the thread needs this very CPU. To
// yield it would cost a whole time slice on a busy machine.
constexpr uint64_t kLongestSpin = 60 * kMicrosecond;
constexpr int kMostVainSpins = 3;

// A signal handler can come between the hook and the exec, and need not return.
constexpr int kMostStopsBeforeExec = 1000;

}  // namespace

Result<std::unique_ptr<Tracee>> Tracee::Seize(int tid, const std::atomic<bool>& cancelled) {
  WEFT_ASSIGN(std::unique_ptr<Tracee> tracee, SeizeRunning(tid, cancelled));
  tracee->Interrupt();
  if (!tracee->AwaitInterruption()) return ProcessHasEnded();
  return tracee;
}

Result<std::unique_ptr<Tracee>> Tracee::SeizeRunning(int tid, const std::atomic<bool>& cancelled) {
  if (ptrace(PTRACE_SEIZE, tid, nullptr, long{PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD}) != 0) {
    return ExplainDeniedAccess(tid, errno);
  }
  return std::make_unique<Tracee>(tid, cancelled);
}

void Tracee::Interrupt() const { ptrace(PTRACE_INTERRUPT, tid_, nullptr, nullptr); }

// A signal that it was about to take goes first, up to its handler's first instruction. Held back
// while weft blocks signals, it would go to the end of its queue. An exec ends first too, as its
// result would overwrite a register that weft had set.
bool Tracee::AwaitInterruption() {
  while (AwaitStop()) {
    if (pending_signal_ == 0 && !std::exchange(saw_exec_, false)) return true;
    Interrupt();
    if (ptrace(PTRACE_CONT, tid_, nullptr, long{std::exchange(pending_signal_, 0)}) != 0) break;
  }
  return false;
}

// One that is not stopped cannot be detached; the kernel lets it go when this thread ends.
Tracee::~Tracee() {
  waits_.BeforeRelease(*this);
  ptrace(PTRACE_DETACH, tid_, nullptr, long{pending_signal_});
}

std::optional<int> Tracee::AwaitStop() {
  // An exec changes the tid, so then look at all of this thread's tracees, of which there is one.
  // Nothing is taken: an exit is for the process's parent, which may be weft's main thread, and a
  // signal that is left there is delivered even if weft dies.
  constexpr int kOptions = WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD;
  const uint64_t spin_until_ns = vain_spins_ < kMostVainSpins ? NowNs() + kLongestSpin : 0;
  while (true) {
    siginfo_t info{};
    const int options = kOptions | (NowNs() < spin_until_ns ? WNOHANG : 0);
    if (waitid(may_exec_ ? P_ALL : P_PID, tid_, &info, options) != 0) {
      if (errno == EINTR && !cancelled_) continue;
      return std::nullopt;
    }
    if (info.si_pid == 0) continue;
    vain_spins_ = (options & WNOHANG) != 0 ? 0 : vain_spins_ + 1;
    if (info.si_code != CLD_TRAPPED) return std::nullopt;
    tid_ = info.si_pid;
    // The kernel refuses requests until a change of tid has been taken note of.
    if (info.si_status == kExecStop) {
      siginfo_t taken{};
      waitid(P_PID, tid_, &taken, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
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

std::optional<uint64_t> Tracee::AbortPlaceOf(uint64_t place, ListedSequences& listed) const {
  const auto word_at = [&](uint64_t address) -> uint64_t {
    errno = 0;
    const long word = ptrace(PTRACE_PEEKDATA, tid_, address, nullptr);
    return errno == 0 ? word : 0;
  };
  __ptrace_rseq_configuration area{};
  uint64_t current = 0;
  std::span<const uint64_t> sequences(&current, 1);
  if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid_, sizeof area, &area) < 0) {
    sequences = listed.Around(tid_, place);
  } else if (area.rseq_abi_pointer != 0) {
    current = word_at(area.rseq_abi_pointer + offsetof(rseq, rseq_cs));
  }
  for (const uint64_t sequence : sequences) {
    if (sequence != 0 && place - word_at(sequence + offsetof(rseq_cs, start_ip)) <
                             word_at(sequence + offsetof(rseq_cs, post_commit_offset))) {
      return word_at(sequence + offsetof(rseq_cs, abort_ip));
    }
  }
  return std::nullopt;
}

std::optional<uint64_t> Tracee::BlockedSignals() const {
  uint64_t set = 0;
  if (ptrace(PTRACE_GETSIGMASK, tid_, sizeof set, &set) != 0) return std::nullopt;
  return set;
}

bool Tracee::BlockSignals(uint64_t set) const {
  return ptrace(PTRACE_SETSIGMASK, tid_, sizeof set, &set) == 0;
}

std::optional<std::vector<std::string>> Tracee::SeccompPrograms() const {
  std::vector<std::string> programs;
  while (true) {
    std::string program(BPF_MAXINSNS * sizeof(sock_filter), '\0');
    const long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid_, programs.size(), program.data());
    if (length < 0) return errno == ENOENT ? std::optional(programs) : std::nullopt;
    programs.push_back(program.substr(0, length * sizeof(sock_filter)));
  }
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

// The kernel queues a signal again if it finds it blocked after the stop, but at the end. So those
// whose order counts are blocked beforehand; no more, as weft's death would leave them so.
bool Tracee::RunToSystemCallBeforeSignals() {
  constexpr uint64_t kRealTime = ~uint64_t{0} << 31;
  const uint64_t ordered = ReadCaughtSignals(tid_).value_or(0) & kRealTime;
  const std::optional<uint64_t> own = BlockedSignals();
  if (!own) return false;
  bool is_masked = ordered != 0 && BlockSignals(*own | ordered);
  std::optional<int> stop;
  do {
    if (pending_signal_ != 0) is_masked |= BlockSignals(~uint64_t{0});
    const long signal = std::exchange(pending_signal_, 0);
    stop = ptrace(PTRACE_SYSCALL, tid_, nullptr, signal) == 0 ? AwaitStop() : std::nullopt;
  } while (stop && *stop != kSystemCallStop);
  return (!is_masked || BlockSignals(*own)) && stop;
}

Tracee::Exec Tracee::RunThroughExec(const std::function<bool(const SystemCall&)>& may_follow) {
  may_exec_ = true;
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
