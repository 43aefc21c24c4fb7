// The seccomp filters that a process installed before weft came, and that may kill it for a
// system call of weft's.
#pragma once

#include <memory>
#include <vector>

#include "inject/process_stop.h"
#include "runtime/seccomp_filters.h"

namespace weft {

// Whether the filters that weft is under, which a target may share unread, let a process live
// through process_vm_readv.
bool OwnFiltersAllowCopying();

class UnknownFilters {
 public:
  // Threads may run. Fails if it can tell already that Copy would.
  static Result<UnknownFilters> Survey(int pid);

  // Null if the process has none, or only what weft itself is under.
  Result<std::unique_ptr<SeccompFilters>> Copy(const StoppedThreads& threads) const;

 private:
  std::vector<int> confined_;  // threads
  bool are_like_ours_ = true;
};

}  // namespace weft
