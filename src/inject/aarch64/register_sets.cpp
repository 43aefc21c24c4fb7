#include "inject/aarch64/register_sets.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "base/bytes.h"
#include "inject/cpu.h"
#include "runtime/private_state.h"

namespace weft {
namespace {

std::string ReadSet(int tid, uint32_t set, size_t size) {
  std::string bytes(size, '\0');
  iovec place{bytes.data(), bytes.size()};
  bytes.resize(ptrace(PTRACE_GETREGSET, tid, long{set}, &place) == 0 ? place.iov_len : 0);
  return bytes;
}

}  // namespace

bool SetSystemCallNumber(int tid, int number) {
  iovec place{&number, sizeof number};
  return ptrace(PTRACE_SETREGSET, tid, long{NT_ARM_SYSTEM_CALL}, &place) == 0;
}

bool IsSystemCallAt(int tid, uint64_t address) {
  constexpr uint32_t kSvc = 0xd4000001;
  const uint64_t pair = ptrace(PTRACE_PEEKTEXT, tid, address & ~uint64_t{7}, nullptr);
  return static_cast<uint32_t>(pair >> (8 * (address % 8))) == kSvc;
}

uint32_t CpuExtensions() {
  constexpr uint64_t kHasSve = 1 << 22;
  constexpr uint64_t kHasSme = 1 << 23;
  constexpr uint64_t kHasMte = 1 << 18;
  return ((getauxval(AT_HWCAP) & kHasSve) != 0 ? kScalableVectors : 0) |
         ((getauxval(AT_HWCAP2) & kHasSme) != 0 ? kStreamingVectors : 0) |
         ((getauxval(AT_HWCAP2) & kHasMte) != 0 ? kMemoryTags : 0);
}

VectorState ReadVectorState(int tid) {
  VectorState state{.fixed = ReadSet(tid, NT_PRFPREG, sizeof(user_fpsimd_struct))};
  for (const uint32_t set : {kStreamingSet, kScalableSet}) {
    const std::string start = ReadSet(tid, set, sizeof(ScalableHeader));
    const auto header = ByteCursor(start).Fixed<ScalableHeader>();
    if ((header.flags & ScalableHeader::kIsLive) == 0 || header.size <= sizeof header) continue;
    state.scalable = ReadSet(tid, set, header.size);
    state.scalable_set = set;
    break;
  }
  return state;
}

// With no call to come out of, the kernel takes no value in x0 for a request to restart one.
bool EndDetour(int tid, const VectorState& vectors) {
  std::string bytes = vectors.scalable;
  iovec place{bytes.data(), bytes.size()};
  return SetSystemCallNumber(tid, -1) &&
         (vectors.scalable.empty() ||
          ptrace(PTRACE_SETREGSET, tid, long{vectors.scalable_set}, &place) == 0);
}

}  // namespace weft
