// All that the entry code's fast path leaves over: a thread's first event, one event in each
// quarter of a ring, a full ring, and every event if the clock is not the cycle counter.
#include <algorithm>

#include "runtime/runtime.h"

namespace weft::runtime {
namespace {

static_assert(offsetof(RingHeader, owner) == 0 && offsetof(RingHeader, head) == 8 &&
              offsetof(RingHeader, limit) == 16 && offsetof(RingHeader, mask) == 24);
static_assert(offsetof(PrivateState, settings.avoid_fast_path) == 0 &&
              offsetof(PrivateState, settings.switched_off) == 1);

uint64_t Reserve(RingHeader& ring) { return AddForThisThread(ring.head, sizeof(RingSlot)); }

void Fill(RingHeader& ring, uint64_t position, uint32_t site, uint32_t stack_pointer) {
  auto& slot = *At<RingSlot>(AddressOf(&ring) + kRingHeaderSize +
                             (position & (Settings().shape.ring_size - 1)));
  slot.site = site;
  slot.stack_pointer = stack_pointer;
  slot.stamp.store(Now() + StampOffset(position), std::memory_order_release);
}

// Once full, a ring must half empty, so that waits are few and lost stretches do not shred the
// rest.
bool HasRoom(const RingHeader& ring, uint64_t position, bool was_full) {
  const uint64_t size = Settings().shape.ring_size;
  return position < ring.tail + (was_full ? size / 2 : size);
}

bool AwaitRoom(RingHeader& ring, uint64_t position) {
  if (Settings().lossy != 0 || Area().stalled_heartbeat == Area().heartbeat) return false;
  const uint64_t start = Now();
  Patience patience;
  for (ring.wants_room = 1; !HasRoom(ring, position, true) && patience.Lasts();
       ring.wants_room = 1) {
    RingDoorbell();
    Nap(&ring.wants_room, 1);
  }
  ring.waited += Now() - start;
  return HasRoom(ring, position, true);
}

// False if the event must be dropped; the position is then given back.
bool Secure(RingHeader& ring, uint64_t position) {
  if (ring.dropping == 0) RingDoorbell();
  if (HasRoom(ring, position, ring.dropping != 0) || AwaitRoom(ring, position)) return true;
  uint64_t next = position + sizeof(RingSlot);
  // If that fails, a signal handler has found room further on.
  if (!ring.head.compare_exchange_strong(next, position) && HasRoom(ring, position, false)) {
    return true;
  }
  ring.dropping = 1;
  ring.limit = 0;
  AddForThisThread(ring.dropped, 1);
  return false;
}

void Log(uint32_t site, uint32_t stack_pointer, uint64_t position) {
  RingHeader* ring = OwnRing();
  if (ring == nullptr) {
    position = 0;
    if (RecorderIsGone()) return;
    ring = ClaimRing();
  }
  if (ring == nullptr) {
    if (Settings().switched_off == 0) Note(Mishap::kEventWithoutRing);
    return;
  }
  if (position == 0) position = Reserve(*ring);
  while (position >= ring->limit.load(std::memory_order_relaxed)) {
    if (RecorderIsGone() || !Secure(*ring, position)) return;
    const uint64_t size = Settings().shape.ring_size;
    ring->limit = std::min(ring->tail + size, position + (size / 4));
    if (ring->dropping == 0) break;
    ring->dropping = 0;
    Fill(*ring, position, kDroppedSite, 0);
    position = Reserve(*ring);
  }
  Fill(*ring, position, site, stack_pointer);
}

}  // namespace

// `position` is zero if none was reserved.
extern "C" void weft_slow_event(uint32_t site, uint32_t stack_pointer, uint64_t position) {
  Log(site, stack_pointer, position);
}

}  // namespace weft::runtime
