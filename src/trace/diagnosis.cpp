#include "trace/diagnosis.h"

#include <linux/audit.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/files.h"
#include "inject/access.h"
#include "inject/cpu.h"
#include "inject/rehearsal.h"
#include "inject/tracee.h"
#include "process/command.h"
#include "process/confinement.h"
#include "process/kernel_release.h"
#include "process/live_map.h"
#include "process/procfs.h"
#include "rings/cycle_counter.h"

namespace weft {
namespace {

struct TracingTrial {
  double call_cost_ns = 0;
  bool sees_sequences = false;
};

Result<TracingTrial> TryTracing(bool uses_cycle_counter) {
  WEFT_TRY(CheckProc());
  WEFT_TRY(CheckKernelCanTrace());
  WEFT_TRY(CheckPtraceAllowed());
  WEFT_TRY(RuntimeImage::Get().status());
  WEFT_ASSIGN(const auto child, Command::Hold({"/proc/self/exe"}, InheritedSignals()));
  const std::atomic<bool> cancelled = false;
  WEFT_ASSIGN(const auto tracee, Tracee::Seize(child->pid(), cancelled));
  WEFT_ASSIGN(const double cost_ns, MeasureCallCost({.uses_cycle_counter = uses_cycle_counter}));
  __ptrace_rseq_configuration area{};
  return TracingTrial{
      cost_ns, ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tracee->tid(), sizeof area, &area) >= 0};
}

Finding DiagnoseAttaching() {
  const int64_t yama = ReadNumberFile("/proc/sys/kernel/yama/ptrace_scope").value_or(0);
  const bool is_capable = HasCapability(CAP_SYS_PTRACE);
  const char* reach = "your own processes can be attached to";
  if (is_capable) {
    reach = IsInUserNamespace() ? "any process of this user namespace can be attached to"
                                : "any process can be attached to";
  }
  return Finding::Of(
      "tracing with --pid", yama == 0 || is_capable, reach,
      fmt::format("kernel.yama.ptrace_scope is {}", yama),
      fmt::format("{}, start the program under weft, or set that sysctl to 0",
                  geteuid() == 0 ? CapabilityRemedy("SYS_PTRACE") : "record as root"));
}

}  // namespace

Status CheckKernelCanTrace() {
  // With no length, only the advice itself is checked.
  if (madvise(nullptr, 0, MADV_WIPEONFORK) == 0 || errno != EINVAL) return Ok();
  return Failure("this kernel lacks MADV_WIPEONFORK; use Linux 4.14 or later, or --sample");
}

std::vector<Finding> DiagnoseTracing() {
  const bool uses_cycle_counter = CycleCounterIsTrustworthy();
  const Result<TracingTrial> trial = TryTracing(uses_cycle_counter);
  if (!trial.ok()) return {Finding::FromError("call tracing", trial.status())};
  std::vector<Finding> findings = {
      {"call tracing", true, fmt::format("it adds about {:.0f} ns to a call", trial->call_cost_ns)},
      DiagnoseAttaching(),
      Finding::Of("cycle counter", uses_cycle_counter, "calls are timed by it",
                  "the kernel does not trust it, so calls are timed by the monotonic clock, "
                  "which costs more",
                  "none is needed; in a virtual machine, expose an invariant TSC"),
      Finding::Of("seccomp counts", ReadStatusNumber(getpid(), "Seccomp_filters").has_value(),
                  "attaching sees if a process has more filters than weft",
                  "a weft under seccomp cannot attach to a process that has filters too",
                  "use Linux 5.9 or later, or attach from outside the sandbox"),
      Finding::Of("restartable sequences", trial->sees_sequences || !KernelIsAtLeast(4, 18),
                  "a stop aborts any that a thread is in",
                  "a stop aborts only those that a module lists in its section __rseq_cs",
                  "use Linux 5.13 or later, or start a program that has others under weft"),
      Finding::Of("mapping queries", LiveMap::KernelAnswersQueries(),
                  "a stop asks about single mappings",
                  "a stop reads the whole map, and lasts longer",
                  "none is needed; use Linux 6.11 or later")};
  // No other CPU keeps the ring in a register.
  if (AuditArchitecture() == AUDIT_ARCH_X86_64) {
    findings.push_back(Finding::Of(
        "quick thread start", ThreadsCanSetRingRegister(), "a new thread takes its ring by itself",
        "a new thread takes its ring with a system call",
        "none is needed; use Linux 5.9 or later, on a CPU with FSGSBASE"));
  }
  return findings;
}

}  // namespace weft
