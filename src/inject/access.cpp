#include "inject/access.h"

#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "process/procfs.h"

namespace weft {
namespace {

std::string DescribeDenial(int tid, int error) {
  const int64_t yama = ReadNumberFile("/proc/sys/kernel/yama/ptrace_scope").value_or(0);
  const bool is_root = geteuid() == 0;
  if (yama >= 3) {
    return "ptrace is denied, as kernel.yama.ptrace_scope is 3; set it to 1 and reboot";
  }
  if (!is_root && ReadStatusNumber(tid, "Uid") != geteuid()) {
    return "it belongs to another user, or has changed its user; record as root";
  }
  if (yama == 2) {
    return "ptrace is denied, as kernel.yama.ptrace_scope is 2; record as root, or set that sysctl "
           "to 1";
  }
  if (yama == 1 && ReadStatusNumber(tid, "PPid") != getpid()) {
    return "kernel.yama.ptrace_scope is 1, which lets weft into its own descendants alone; record "
           "as root, start the program under weft, or set that sysctl to 0";
  }
  return fmt::format(
      "ptrace is denied ({}); if the process has changed its user or cannot be dumped, record as "
      "root. In a container, allow ptrace in its seccomp profile (docker run "
      "--cap-add=SYS_PTRACE); in a systemd unit, add @debug to SystemCallFilter",
      ErrnoText(error));
}

}  // namespace

Status CheckNotDebugged(int tid) {
  const auto tracer = static_cast<int>(ReadStatusNumber(tid, "TracerPid").value_or(0));
  if (tracer == 0) return Ok();
  const int owner = ProcessOfThread(tracer).value_or(tracer);
  // A thread of weft's own lets go as it ends.
  if (owner == getpid()) return absl::UnavailableError("weft still holds it; try again");
  return Failure("a debugger or another tracer holds it ({}, pid {}); detach that one first",
                 Printable(ReadThreadName(owner).value_or("unknown")), owner);
}

Status ExplainDeniedAccess(int tid, int error) {
  if (error == ESRCH || !IsRunning(tid)) return ProcessHasEnded();
  WEFT_TRY(CheckNotDebugged(tid));
  return absl::PermissionDeniedError(DescribeDenial(tid, error));
}

}  // namespace weft
