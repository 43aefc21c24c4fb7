#include "runtime/safe_reads.h"

#include <algorithm>
#include <cerrno>

#include "runtime/runtime.h"

namespace weft::runtime {
namespace {

constexpr uint64_t kPageStep = 4096;

// For where a seccomp filter forbids the better way. Another thread can unmap a page in between.
void AskAndCopy(iovec& into, uint64_t address) {
  uint64_t size = 0;
  while (size < into.iov_len) {
    const Readable readable = ProbePage(address + size);
    if (readable == Readable::kUnknown) Note(Mishap::kValueUnchecked);
    if (readable != Readable::kYes) break;
    size += kPageStep - ((address + size) % kPageStep);
  }
  into.iov_len = std::min(size, into.iov_len);
  CopyBytes(into.iov_base, At<const char>(address), into.iov_len);
}

// The id of the process would not do once its first thread has ended.
int32_t OwnThread() {
  if (Settings().must_not_copy != 0) return 0;
  const RingHeader* ring = OwnRing();
  return ring != nullptr ? ring->thread.tid : WhoAmI().tid;
}

}  // namespace

void CopyBytes(void* into, const void* from, uint32_t size) {
  auto* out = static_cast<char*>(into);
  const auto* in = static_cast<const char*>(from);
  uint32_t at = 0;
  for (; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
    __builtin_memcpy(out + at, in + at, sizeof(uint64_t));
  }
  for (; at < size; ++at) out[at] = in[at];
}

void ReadSafely(iovec* into, const iovec* from, uint32_t count) {
  const int32_t thread = count == 0 ? 0 : OwnThread();
  for (uint32_t next = 0; next < count;) {
    const int64_t result = thread == 0 ? -EPERM
                                       : Call(SYS_process_vm_readv, thread, AddressOf(&into[next]),
                                              count - next, AddressOf(&from[next]), count - next);
    if (Failed(result) && result != -EFAULT) {
      for (; next < count; ++next) AskAndCopy(into[next], AddressOf(from[next].iov_base));
      return;
    }
    uint64_t left = Failed(result) ? 0 : result;
    for (; next < count && left >= into[next].iov_len; ++next) left -= into[next].iov_len;
    if (next < count) into[next++].iov_len = left;
  }
}

}  // namespace weft::runtime
