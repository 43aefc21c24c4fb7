#include "inject/process_memory.h"

#include <fcntl.h>

namespace weft {

Result<ProcessMemory> ProcessMemory::Open(int tid) {
  ProcessMemory memory;
  memory.fd_.Reset(open(fmt::format("/proc/{}/mem", tid).c_str(), O_RDWR | O_CLOEXEC));
  if (memory.fd_) return memory;
  const int error = errno;
  if (error == EACCES || error == EPERM) {
    return absl::PermissionDeniedError(
        "weft may not open its memory, as when it has changed its user or cannot be dumped; record "
        "as root");
  }
  return Failure("weft cannot open its memory: {}; check `ulimit -n`", ErrnoText(error));
}

Status ProcessMemory::Write(uint64_t address, std::string_view bytes) const {
  const ssize_t written =
      pwrite(fd_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address));
  if (written == static_cast<ssize_t>(bytes.size())) return Ok();
  return Failure(
      "the kernel does not let weft write to its code; check that the kernel's "
      "proc_mem.force_override is `always`");
}

}  // namespace weft
