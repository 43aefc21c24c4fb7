// Before a stop, the kernel puts an interrupted thread back at its svc, and hides that it was in a
// call. It keeps the rest to itself, and does right by it only if the thread goes on from there.
// Where weft has put the thread back, or has had it run elsewhere, it therefore leads the thread
// into its call again before it lets go.
#include "inject/wait_keeper.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "base/text.h"
#include "inject/aarch64/register_sets.h"
#include "inject/tracee.h"
#include "process/procfs.h"
#include "process/task_rest.h"

namespace weft {
namespace {

std::optional<ListedCall> ReadListedCall(int tid) {
  const std::optional<TaskRest> rest = ReadTaskRest(tid);
  if (!rest || rest->system_call < 0) return std::nullopt;
  return ListedCall{
      {static_cast<int>(rest->system_call), rest->arguments}, rest->stack_pointer, rest->pc};
}

std::optional<uint64_t> CountSleeps(int tid) {
  return ParseInteger<uint64_t>(Trim(ReadStatusField(tid, "voluntary_ctxt_switches")));
}

// Its result has replaced that. /proc shows it, for as long as the kernel believes in a call; but
// newer kernels copy the result over it when they are told of one.
std::optional<uint64_t> FirstArgumentOfLastCall(int tid, int number) {
  if (!SetSystemCallNumber(tid, number)) return std::nullopt;
  const std::optional<ListedCall> listed = ReadListedCall(tid);
  SetSystemCallNumber(tid, -1);
  if (!listed || static_cast<int64_t>(listed->call.arguments[0]) == -EINTR) return std::nullopt;
  return listed->call.arguments[0];
}

bool IsListedAs(const std::optional<ListedCall>& listed, const ThreadRegisters& at_call) {
  const SystemCall call = SystemCallOf(at_call);
  return listed && listed->call.number == call.number && listed->call.arguments == call.arguments &&
         listed->stack_pointer == at_call.sp &&
         listed->return_address == at_call.pc + kSystemCallSize;
}

// The C library's own two do not count, as they make no call fail.
bool HasHandlers(int tid) { return ReadCaughtSignals(tid) != uint64_t{0}; }

// The kernel has kept the end of these waits, whose arguments would start them over.
bool HasRelativeTimeout(const SystemCall& call) {
  switch (call.number) {
    case SYS_nanosleep: return true;
    case SYS_clock_nanosleep: return (call.arguments[1] & TIMER_ABSTIME) == 0;
    case SYS_futex:
      return (static_cast<int>(call.arguments[1]) & FUTEX_CMD_MASK) == FUTEX_WAIT &&
             call.arguments[3] != 0;
    default: return false;
  }
}

}  // namespace

void WaitKeeper::BeforeStop(int tid) {
  sleeps_ = CountSleeps(tid);
  listed_ = ReadListedCall(tid);
}

// A thread that has just come back from a handler looks the same, but its last call was sigreturn.
// So one that may have done that, and was not seen to wait, keeps its EINTR.
bool WaitKeeper::AfterStop(int tid, ThreadRegisters& registers) {
  is_waiting_ = IsListedAs(listed_, registers);
  const int number = SystemCallOf(registers).number;
  ThreadRegisters at_call = registers;
  at_call.pc -= kSystemCallSize;
  if (ResultOf(registers) != -EINTR || !MayRepeatAfterStop(number) ||
      !IsSystemCallAt(tid, at_call.pc)) {
    return false;
  }
  const std::optional<uint64_t> first = FirstArgumentOfLastCall(tid, number);
  // The listed call is still the one, unless the thread has slept anew before its stop.
  const bool has_stayed = !first && listed_ && sleeps_ && CountSleeps(tid) == *sleeps_ + 1;
  if (!first && !has_stayed) return false;
  at_call.regs[0] = first ? *first : listed_->call.arguments[0];
  if (!IsListedAs(listed_, at_call) && (!first || HasHandlers(tid))) return false;
  registers = at_call;
  return is_waiting_ = must_reenter_ = true;
}

bool WaitKeeper::IsInWait(const ThreadRegisters& /*registers*/) const { return is_waiting_; }

void WaitKeeper::BeforeDetour(ThreadRegisters& registers) {
  if (!is_waiting_) return;
  must_reenter_ = true;
  if (HasRelativeTimeout(SystemCallOf(registers))) registers.regs[8] = SYS_restart_syscall;
}

// The release interrupts the call once more. One that would fail for that is seen out here, and
// gets the kernel's own code for a restart.
void WaitKeeper::BeforeRelease(Tracee& tracee) {
  if (!std::exchange(must_reenter_, false) || !tracee.RunToSystemCallBeforeSignals()) return;
  std::optional<ThreadRegisters> registers = tracee.Registers();
  if (!registers || !MayRepeatAfterStop(SystemCallOf(*registers).number)) return;
  tracee.Interrupt();
  registers = tracee.RunToSystemCall() ? tracee.Registers() : std::nullopt;
  if (!registers || ResultOf(*registers) != -EINTR) return;
  registers->regs[0] = kRestartUnlessHandled;
  tracee.SetRegisters(*registers);
}

}  // namespace weft
