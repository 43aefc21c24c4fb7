#include "inject/rehearsal.h"

#include <sys/auxv.h>

#include "base/clock.h"

namespace weft {
namespace {

constexpr uint64_t kCalls = 256;
constexpr int kRounds = 9;

using Rehearse = void(uint64_t calls, int traced);

// The quickest round, with the ring emptied before each.
double NsPerCall(Rehearse* rehearse, bool traced, RingHeader& ring) {
  uint64_t least_ns = UINT64_MAX;
  for (int round = 0; round < kRounds; ++round) {
    ring.head = ring.tail.load();
    const uint64_t start_ns = NowNs();
    rehearse(kCalls, traced ? 1 : 0);
    least_ns = std::min(least_ns, NowNs() - start_ns);
  }
  return static_cast<double>(least_ns) / kCalls;
}

}  // namespace

Result<double> MeasureCallCost(RuntimeChoices choices) {
  choices.shape = {.ring_size = 64 << 10, .ring_count = 1, .mapped_rings = 1};
  RuntimePlace place;
  WEFT_ASSIGN(place.image, RuntimeImage::Get());
  const Mapping runtime = Mapping::Shared(-1, kRuntimeSize);
  const Mapping area = Mapping::Shared(-1, choices.shape.RingOffset(1));
  auto* code = static_cast<char*>(runtime.data());
  // By way of /proc, as in a target, so that no page is ever both writable and executable.
  if (!runtime || !area ||
      mmap(code, kRuntimeCodeSize, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
           -1, 0) != code) {
    return Failure("executable memory cannot be mapped here: {}; lift that restriction",
                   ErrnoText());
  }
  place.base = reinterpret_cast<uint64_t>(code);
  WEFT_ASSIGN(const ProcessMemory memory, ProcessMemory::Open(getpid()));
  WEFT_TRY(memory.Write(place.base, place.image->bytes));

  const auto area_address = reinterpret_cast<uint64_t>(area.data());
  reinterpret_cast<PrivateState*>(code + kPrivateStateOffset)->settings =
      MakeSettings(choices, place, area_address, getauxval(AT_SYSINFO_EHDR));
  static_cast<AreaHeader*>(area.data())->no_ring.owner = kNoOwner;
  auto& ring = *reinterpret_cast<RingHeader*>(static_cast<char*>(area.data()) + kAreaHeaderSize);
  auto* rehearse = reinterpret_cast<Rehearse*>(code + place.image->rehearse);

  SetOwnRingRegister(area_address);
  const double cost_ns = NsPerCall(rehearse, true, ring) - NsPerCall(rehearse, false, ring);
  SetOwnRingRegister(0);
  return cost_ns;
}

}  // namespace weft
