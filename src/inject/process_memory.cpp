#include "inject/process_memory.h"

#include <fcntl.h>
#include <sys/file.h>

#include "inject/access.h"
#include "process/procfs.h"

namespace weft {

Result<ProcessMemory> ProcessMemory::Open(int tid) {
  ProcessMemory memory;
  memory.fd_.Reset(open(fmt::format("/proc/{}/mem", tid).c_str(), O_RDWR | O_CLOEXEC));
  if (memory.fd_) return memory;
  const int error = errno;
  if (error == EACCES || error == EPERM || !IsRunning(tid)) return ExplainDeniedAccess(tid, error);
  return Failure("weft cannot open its memory: {}; check `ulimit -n`", ErrnoText(error));
}

// Memory that is still there gives a byte or an error.
bool ProcessMemory::IsGone() const {
  char byte = 0;
  return pread(fd_.get(), &byte, 1, 0) == 0;
}

bool ProcessMemory::TryLock() const {
  return flock(fd_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

Status ProcessMemory::Write(uint64_t address, std::string_view bytes) const {
  const ssize_t written =
      pwrite(fd_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address));
  if (written == static_cast<ssize_t>(bytes.size())) return Ok();
  if (written == 0) return ProcessHasEnded();  // or has exec'd
  return Failure(
      "the kernel does not let weft write to its code; check that the kernel's "
      "proc_mem.force_override is `always`");
}

}  // namespace weft
