#include "rings/trace_area.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "base/units.h"
#include "rings/futex.h"

namespace weft {
namespace {

// Of a limited address space, the part that one program's rings may take.
constexpr uint64_t kAddressSpaceShare = 16;
// The recorder maps all the rings of every live program.
constexpr uint64_t kFewestPrograms = 128;

uint64_t LimitOf(int pid, __rlimit_resource resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  prlimit(pid, resource, nullptr, &limit);
  return limit.rlim_cur;
}

}  // namespace

// The kernel puts those bytes near the top of the stack.
uint64_t OwnAddressSpace() { return std::bit_ceil(getauxval(AT_RANDOM)); }

Result<AreaShape> FitAreaShape(uint64_t ring_size, int pid, uint64_t address_space) {
  constexpr uint64_t kSmallestRing = 16 << 10;
  constexpr uint32_t kFewestRings = 16;
  // A memory file counts as a file.
  const uint64_t room =
      std::min({LimitOf(0, RLIMIT_FSIZE), address_space / kFewestPrograms,
                std::min(LimitOf(0, RLIMIT_AS), LimitOf(pid, RLIMIT_AS)) / kAddressSpaceShare});
  AreaShape shape{.ring_size = ring_size};
  while (shape.ring_size > kSmallestRing && shape.RingOffset(kFewestRings) > room) {
    shape.ring_size /= 2;
  }
  if (shape.RingOffset(1) > room) {
    return Failure(
        "tracing needs {} of shared memory, which the limits here forbid; raise "
        "`ulimit -f` and `ulimit -v`",
        FormatSize(shape.RingOffset(1)));
  }
  shape.ring_count = std::min<uint64_t>(kMostRings, (room - kAreaHeaderSize) / shape.stride());
  shape.mapped_rings = 1;  // more would count against a program that locks all of its memory
  return shape;
}

Result<std::unique_ptr<TraceArea>> TraceArea::Create(UniqueFd file, AreaShape shape) {
  auto area = std::make_unique<TraceArea>();
  const uint64_t size = shape.RingOffset(shape.ring_count);
  struct stat status{};
  // Sealed, so that the program cannot make the recorder fault; and first, as only a memfd takes
  // a seal, and no other file may be resized.
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) == 0 &&
      ftruncate(file.get(), static_cast<off_t>(size)) == 0 && fstat(file.get(), &status) == 0) {
    area->memory_ = Mapping::Shared(file.get(), size);
  }
  if (!area->memory_) {
    return Failure("weft cannot map memory to share with it: {}; check `ulimit -v`", ErrnoText());
  }
  madvise(area->memory_.data(), size, MADV_DONTDUMP);
  area->file_ = std::move(file);
  area->shape_ = shape;
  area->inode_ = status.st_ino;
  area->header().no_ring.owner = kNoOwner;
  area->header().heartbeat = 1;
  return area;
}

RingHeader& TraceArea::ring(uint32_t index) const {
  return *reinterpret_cast<RingHeader*>(static_cast<char*>(memory_.data()) +
                                        shape_.RingOffset(index));
}

bool TraceArea::IsMapped() const { return flock(file_.get(), LOCK_EX | LOCK_NB) != 0; }

void TraceArea::Warm(uint32_t index) const {
  const auto* slots = reinterpret_cast<const volatile char*>(&ring(index)) + kRingHeaderSize;
  for (uint64_t at = 0; at < shape_.ring_size; at += kRingHeaderSize) static_cast<void>(slots[at]);
}

void TraceArea::Release(uint32_t index) const {
  // Only whole pages, which can be larger than a ring's header.
  const uint64_t in_page = getpagesize() - 1;
  const uint64_t start = (shape_.RingOffset(index) + kRingHeaderSize + in_page) & ~in_page;
  const uint64_t end = shape_.RingOffset(index + 1) & ~in_page;
  if (start < end) madvise(static_cast<char*>(memory_.data()) + start, end - start, MADV_REMOVE);
}

// A robust futex whose list is kept here, out of the program's reach.
void TraceArea::Open() {
  header().recorder = gettid();
  death_entry_.next = &death_list_.list;
  death_list_.list.next = &death_entry_;
  death_list_.futex_offset =
      reinterpret_cast<intptr_t>(&header().recorder) - reinterpret_cast<intptr_t>(&death_entry_);
  syscall(SYS_set_robust_list, &death_list_, sizeof death_list_);
}

void TraceArea::Close() const {
  header().recorder = kRecorderGone;
  syscall(SYS_set_robust_list, nullptr, sizeof death_list_);
}

}  // namespace weft
