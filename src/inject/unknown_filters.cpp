#include "inject/unknown_filters.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "process/confinement.h"
#include "process/procfs.h"

namespace weft {
namespace {

Status CannotReadFilters() {
  return Failure(
      "it is under a seccomp filter that weft may not read, and that might kill it for weft's "
      "system calls; record as root, from outside any sandbox, or start it under weft");
}

// Linux 5.9 and later give the count.
std::pair<int64_t, std::optional<int64_t>> ModeAndCount(int tid) {
  const int64_t mode = ReadStatusNumber(tid, "Seccomp").value_or(SECCOMP_MODE_DISABLED);
  if (mode == SECCOMP_MODE_DISABLED) return {mode, 0};
  return {mode, ReadStatusNumber(tid, "Seccomp_filters")};
}

}  // namespace

bool OwnFiltersAllowCopying() {
  return !IsUnderSeccomp() || (!SeccompKillsFor(SYS_process_vm_readv, gettid()) &&
                               syscall(SYS_process_vm_readv, gettid(), 0, 0, 0, 0, 0) == 0);
}

Result<UnknownFilters> UnknownFilters::Survey(int pid) {
  const auto ours = ModeAndCount(getpid());
  UnknownFilters found;
  for (const int tid : ListThreads(pid)) {
    const auto theirs = ModeAndCount(tid);
    // A thread that ends between the two readings seems to have a mode and no filter.
    if (theirs.first == SECCOMP_MODE_DISABLED || (theirs != ours && !IsRunning(tid))) continue;
    if (theirs.first == SECCOMP_MODE_STRICT) {
      return Failure("it is under strict seccomp, which forbids what weft needs; use --sample");
    }
    if (!ours.second) {
      return Failure(
          "it and weft are under seccomp filters, which this kernel does not count, and a stricter "
          "one might kill it; use Linux 5.9 or later, attach as root from outside any sandbox, or "
          "start it under weft");
    }
    found.confined_.push_back(tid);
    // As in one container. It is a guess, as filters cannot be compared unread.
    if (theirs != ours) found.are_like_ours_ = false;
  }
  const bool may_read =
      HasCapability(CAP_SYS_ADMIN) && !IsInUserNamespace() && ours.first == SECCOMP_MODE_DISABLED;
  if (!found.are_like_ours_ && !may_read) return CannotReadFilters();
  return found;
}

Result<std::unique_ptr<SeccompFilters>> UnknownFilters::Copy(const StoppedThreads& threads) const {
  if (are_like_ours_) return nullptr;
  std::set<std::string> programs;  // threads mostly share theirs
  for (const StoppedThread& thread : threads) {
    if (std::ranges::count(confined_, thread.tracee->tid()) == 0) continue;
    const std::optional<std::vector<std::string>> own = thread.tracee->SeccompPrograms();
    if (!own) return CannotReadFilters();
    programs.insert(own->begin(), own->end());
  }
  auto filters = std::make_unique<SeccompFilters>();
  for (const std::string& program : programs) {
    filters->Add(reinterpret_cast<const sock_filter*>(program.data()),
                 program.size() / sizeof(sock_filter));
  }
  return filters;
}

}  // namespace weft
