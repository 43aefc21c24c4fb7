#include "inject/runtime_installer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include <bit>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "process/procfs.h"

namespace weft {
namespace {

constexpr uint64_t kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;
constexpr uint64_t kAreaFileFlags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
constexpr uint64_t kNoFile = ~uint64_t{0};

// Every 64-bit process has the same vdso as weft itself.
uint64_t ClockOffsetInVdso() {
  void* vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
  const void* function = vdso != nullptr ? dlsym(vdso, kClockInVdso) : nullptr;
  if (function == nullptr) return 0;
  return reinterpret_cast<uint64_t>(function) - getauxval(AT_SYSINFO_EHDR);
}

// What the process's time namespace adds to CLOCK_MONOTONIC, modulo 2^64.
uint64_t MonotonicOffset(int pid) {
  const std::string offsets = ReadFile(fmt::format("/proc/{}/timens_offsets", pid)).value_or("");
  std::string_view rest = offsets;
  TakeWord(rest);  // the first line's name
  const auto seconds = static_cast<uint64_t>(ParseInteger<int64_t>(TakeWord(rest)).value_or(0));
  return (seconds * kSecond) + ParseInteger<uint64_t>(TakeWord(rest)).value_or(0);
}

struct SharedArea {
  std::unique_ptr<TraceArea> ours;
  uint64_t theirs = 0;
};

// A task that shares the descriptors, and is not stopped, could have put any file or device there.
// Only one in memory has seals to tell of.
UniqueFd OpenMemoryFileOf(int tid, uint64_t fd) {
  const UniqueFd seen = OpenRegularFile(fmt::format("/proc/{}/fd/{}", tid, fd));
  if (!seen || fcntl(seen.get(), F_GET_SEALS) < 0) return {};
  return UniqueFd(open(RouteTo(seen.get()).c_str(), O_RDWR | O_CLOEXEC));
}

Result<SharedArea> MapAreaFile(RemoteCaller& caller, uint64_t fd, const AreaShape& shape) {
  UniqueFd file = OpenMemoryFileOf(caller.tid(), fd);
  if (!file) return Failure("weft cannot share memory with it: {}; record as root", ErrnoText());
  SharedArea area;
  WEFT_ASSIGN(area.ours, TraceArea::Create(std::move(file), shape));
  const uint64_t size = shape.RingOffset(shape.mapped_rings);
  WEFT_ASSIGN(area.theirs,
              caller.Call("mmap", {SYS_mmap, {0, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd}}));
  WEFT_TRY(caller.Call("flock", {SYS_flock, {fd, LOCK_SH}}).status());
  caller.Call("madvise", {SYS_madvise, {area.theirs, size, MADV_DONTDUMP}}).IgnoreError();
  return area;
}

// The program makes the file, as it may be unable to open one of weft's, and keeps no descriptor.
Result<SharedArea> ShareArea(RemoteCaller& caller, const ProcessMemory& memory, RuntimePlace place,
                             const AreaShape& shape) {
  const uint64_t name = place.State(offsetof(PrivateState, settings.area_name));
  WEFT_TRY(memory.Write(name, "weft"));
  WEFT_ASSIGN(const uint64_t fd,
              caller.Call("memfd_create", {SYS_memfd_create, {name, kAreaFileFlags}}));
  Result<SharedArea> area = MapAreaFile(caller, fd, shape);
  caller.Call("close", {SYS_close, {fd}}).IgnoreError();
  return area;
}

// Beforehand, so that a refusal leaves nothing behind.
Status CheckLaterCalls(const RemoteCaller& caller, const RuntimeChoices& choices) {
  constexpr uint64_t kAnyDescriptor = 3;
  // The vdso makes this call if it cannot read the kernel's clock source.
  if (!choices.uses_cycle_counter)
    WEFT_TRY(caller.CheckAllowed("clock_gettime", {SYS_clock_gettime, {CLOCK_MONOTONIC}}));
  WEFT_TRY(caller.CheckAllowed("memfd_create", {SYS_memfd_create, {0, kAreaFileFlags}}));
  WEFT_TRY(caller.CheckAllowed("flock", {SYS_flock, {kAnyDescriptor, LOCK_SH}}));
  return caller.CheckAllowed("close", {SYS_close, {kAnyDescriptor}});
}

Status ForgetRecording(const ProcessMemory& memory, RuntimePlace place) {
  const std::optional<RuntimeSettings> earlier = ReadSettings(memory, place);
  if (!earlier || earlier->area == 0) return Ok();
  // Only as far as it was used, so that the rest still takes no memory.
  static_assert(offsetof(PrivateState, late_rings) == offsetof(PrivateState, late_rings_used) + 8);
  const uint64_t used = place.State(offsetof(PrivateState, late_rings_used));
  const size_t parts = std::bit_width(memory.ReadValue<uint64_t>(used).value_or(0));
  WEFT_TRY(
      memory.Write(used, std::string(8 + (parts * sizeof(PrivateState::late_rings) / 64), '\0')));
  WEFT_TRY(memory.WriteValue(place.State(offsetof(PrivateState, threads_off_ring)), uint64_t{0}));
  WEFT_TRY(memory.WriteValue(place.State(offsetof(PrivateState, filters.used)), uint32_t{0}));
  return memory.Write(place.base + kRuntimeCodeSize, std::string(kWipedPageSize, '\0'));
}

size_t UsedSize(const SeccompFilters& filters) {
  return offsetof(SeccompFilters, code) +
         (std::min(filters.used, SeccompFilters::kCapacity) * sizeof(sock_filter));
}

}  // namespace

RuntimeSettings MakeSettings(const RuntimeChoices& choices, RuntimePlace place, uint64_t area,
                             uint64_t vdso) {
  static const uint64_t kClockOffset = ClockOffsetInVdso();
  return {.avoid_fast_path = static_cast<uint8_t>(!choices.uses_cycle_counter),
          .lossy = static_cast<uint8_t>(choices.lossy),
          .sets_own_register = static_cast<uint8_t>(ThreadsCanSetRingRegister()),
          .uses_cycle_counter = static_cast<uint8_t>(choices.uses_cycle_counter),
          .must_not_copy = static_cast<uint8_t>(choices.must_not_copy),
          .extensions = CpuExtensions(),
          .page_size = static_cast<uint32_t>(getpagesize()),
          .recorder_pid = getpid(),
          .recorder_group = getpgrp(),
          .clock_gettime = vdso != 0 && kClockOffset != 0 ? vdso + kClockOffset : 0,
          .ticks_per_ms = choices.ticks_per_ms,
          .area = area,
          .shape = choices.shape,
          .eh_frame_hdr = place.base + place.image->eh_frame_hdr,
          .early_thread_pointer = place.base};
}

Result<RuntimePlace> MapRuntime(RemoteCaller& caller, const ProcessMemory& memory,
                                const RuntimeChoices& choices) {
  WEFT_TRY(CheckLaterCalls(caller, choices));
  RuntimePlace place;
  WEFT_ASSIGN(place.image, RuntimeImage::Get());
  WEFT_ASSIGN(
      place.base,
      caller.Call("mmap",
                  {SYS_mmap, {0, kRuntimeSize, PROT_READ | PROT_WRITE, kAnonymous, kNoFile}}));
  // Not mprotect, which a service with MemoryDenyWriteExecute may not use for this.
  WEFT_TRY(caller
               .Call("mmap", {SYS_mmap,
                              {place.base, kRuntimeCodeSize, PROT_READ | PROT_EXEC,
                               kAnonymous | MAP_FIXED, kNoFile}})
               .status());
  WEFT_TRY(
      caller
          .Call("madvise(MADV_WIPEONFORK), of Linux 4.14,",
                {SYS_madvise, {place.base + kRuntimeCodeSize, kWipedPageSize, MADV_WIPEONFORK}})
          .status());
  // Last, as this is what a later recorder knows it by.
  WEFT_TRY(memory.Write(place.base, place.image->bytes));
  return place;
}

Result<InstalledRuntime> StartRuntime(RemoteCaller& caller, const ProcessMemory& memory,
                                      RuntimePlace place, const RuntimeChoices& choices,
                                      const SeccompFilters* filters) {
  WEFT_ASSIGN(AreaShape shape, FitAreaShape(choices.shape.ring_size, caller.tid()));
  // Its filters may not let it map more.
  if (filters != nullptr) shape.mapped_rings = std::min(shape.ring_count, kSpareRings);
  WEFT_TRY(CheckLaterCalls(caller, choices));
  WEFT_TRY(ForgetRecording(memory, place));
  WEFT_ASSIGN(SharedArea area, ShareArea(caller, memory, place, shape));
  RuntimeSettings settings =
      MakeSettings(choices, place, area.theirs, ReadAuxiliaryVector(caller.tid()).vdso);
  settings.shape = shape;
  if (IdsInNamespaces(caller.tid()).size() > 1) settings.recorder_group = -1;
  if (!choices.uses_cycle_counter)
    settings.clock_offset = MonotonicOffset(caller.tid()) - MonotonicOffset(getpid());
  WEFT_TRY(memory.WriteValue(place.State(offsetof(PrivateState, settings)), settings));
  if (filters != nullptr) {
    WEFT_TRY(memory.Write(place.State(offsetof(PrivateState, filters)),
                          {reinterpret_cast<const char*>(filters), UsedSize(*filters)}));
  }
  return InstalledRuntime{place, area.theirs, std::move(area.ours)};
}

void InstalledRuntime::Equip(ThreadRegisters& registers) const {
  SetEarlyPointers(registers, place.State(offsetof(PrivateState, settings.early_thread_pointer)),
                   area_address + offsetof(AreaHeader, no_ring));
}

Status SetLoaderState(const ProcessMemory& memory, RuntimePlace place, uint64_t address) {
  return memory.WriteValue(place.State(offsetof(PrivateState, settings.loader_state)), address);
}

std::optional<RuntimeSettings> ReadSettings(const ProcessMemory& memory, RuntimePlace place) {
  return memory.ReadValue<RuntimeSettings>(place.State(offsetof(PrivateState, settings)));
}

std::unique_ptr<SeccompFilters> ReadSeccompFilters(const ProcessMemory& memory,
                                                   RuntimePlace place) {
  const uint64_t address = place.State(offsetof(PrivateState, filters));
  const uint32_t used = memory.ReadValue<uint32_t>(address).value_or(0);
  if (used == 0) return nullptr;
  auto filters = std::make_unique<SeccompFilters>();
  filters->used = used;
  const size_t size = UsedSize(*filters);
  memory.Read(address, size).copy(reinterpret_cast<char*>(filters.get()), size);
  return filters;
}

}  // namespace weft
