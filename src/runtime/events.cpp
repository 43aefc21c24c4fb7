// All that the entry code's fast path leaves over: a thread's first event, one event in each
// quarter of a ring, a full ring, pointees, and every event if the clock is not the cycle counter.
#include <algorithm>
#include <bit>

#include "runtime/runtime.h"
#include "runtime/site_abi.h"

namespace weft::runtime {
namespace {

static_assert(offsetof(RingHeader, owner) == 0 && offsetof(RingHeader, head) == 8 &&
              offsetof(RingHeader, limit) == 16 && offsetof(RingHeader, mask) == 24);
static_assert(offsetof(PrivateState, settings.avoid_fast_path) == 0 &&
              offsetof(PrivateState, settings.switched_off) == 1);

static_assert(ValueSiteId(0, 62, 0) == (kValueSiteBit | 0x1f) &&
              ValueSiteId(0, 0, 31) == (kValueSiteBit | 0x3e0) && kStampBit == 1);

// The slots of one event.
struct Reservation {
  RingHeader* ring;
  uint64_t position;
  uint32_t payload_slots;

  uint64_t last() const { return position + (payload_slots * sizeof(RingSlot)); }
  uint64_t end() const { return last() + sizeof(RingSlot); }

  void Renew() { position = AddForThisThread(ring->head, end() - position); }

  template <typename Slot>
  Slot& SlotAt(uint64_t at) const {
    return *At<Slot>(AddressOf(ring) + kRingHeaderSize + (at & (Settings().shape.ring_size - 1)));
  }

  void FillPayload(uint32_t index, uint64_t first, uint64_t second) const {
    auto& slot = SlotAt<PayloadSlot>(position + ((index + 1) * sizeof(RingSlot)));
    slot.first = first;
    slot.second_doubled.store(second << 1, std::memory_order_relaxed);
  }

  void Finish(uint32_t site, uint32_t stack_pointer) const {
    auto& slot = SlotAt<RingSlot>(position);
    slot.site = site;
    slot.stack_pointer = stack_pointer;
    slot.stamp.store(Stamp(Now(), position), std::memory_order_release);
  }
};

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
  if (OwnRing() != &ring) return false;  // it is of an earlier recording, and nobody drains it
  for (ring.wants_room = 1; !HasRoom(ring, position, true) && patience.Lasts();
       ring.wants_room = 1) {
    RingDoorbell();
    Nap(&ring.wants_room, 1);
  }
  ring.waited += Now() - start;
  return HasRoom(ring, position, true);
}

// False if the event must be dropped; the slots are then given back.
bool Secure(const Reservation& slots) {
  RingHeader& ring = *slots.ring;
  if (ring.dropping == 0) RingDoorbell();
  if (HasRoom(ring, slots.last(), ring.dropping != 0) || AwaitRoom(ring, slots.last())) return true;
  uint64_t next = slots.end();
  // If that fails, a signal handler has found room further on.
  if (!ring.head.compare_exchange_strong(next, slots.position) &&
      HasRoom(ring, slots.last(), false)) {
    return true;
  }
  ring.dropping = 1;
  ring.limit = 0;
  AddForThisThread(ring.dropped, 1);
  return false;
}

// Sets the ring, and the position if that is zero. False if the event is not to be logged.
bool FindRoom(Reservation& slots) {
  slots.ring = OwnRing();
  if (slots.ring == nullptr) {
    slots.position = 0;
    if (RecorderIsGone()) return false;
    slots.ring = ClaimRing();
  }
  if (slots.ring == nullptr) {
    if (Settings().switched_off == 0) Note(Mishap::kEventWithoutRing);
    return false;
  }
  RingHeader& ring = *slots.ring;
  // A position beyond the head is from the ring of an earlier recording.
  if (slots.position == 0 || slots.position >= ring.head) slots.Renew();
  while (slots.last() >= ring.limit.load(std::memory_order_relaxed)) {
    if (RecorderIsGone() || !Secure(slots)) return false;
    const uint64_t size = Settings().shape.ring_size;
    ring.limit = std::min(ring.tail + size, slots.last() + (size / 4));
    if (ring.dropping == 0) break;
    ring.dropping = 0;
    for (uint32_t i = 0; i < slots.payload_slots; ++i) slots.FillPayload(i, 0, 0);
    slots.Finish(kDroppedSite, slots.payload_slots);
    slots.Renew();
  }
  return true;
}

// Of up to 8 bytes.
uint64_t WordOf(const char* bytes, uint32_t count) {
  uint64_t word = 0;
  if (count >= sizeof word) {
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
  }
  while (count > 0) word = (word << 8) | static_cast<uint8_t>(bytes[--count]);
  return word;
}

// Returns the index of the next payload slot.
uint32_t FillText(const Reservation& slots, uint32_t index, Text text) {
  for (uint32_t at = 0; at < text.length; at += kTextInSlot) {
    const uint32_t left = std::min(text.length - at, kTextInSlot);
    // The second word is read from one byte early, so that it is whole more often.
    slots.FillPayload(index++, WordOf(text.start + at, left),
                      left > 8 ? WordOf(text.start + at + 7, left - 7) >> 8 : 0);
  }
  return index;
}

}  // namespace

void LogBytes(uint32_t id, Text bytes) {
  Reservation slots{nullptr, 0, SlotsForText(bytes.length)};
  if (!FindRoom(slots)) return;
  FillText(slots, 0, bytes);
  slots.Finish((id & ~kValueShapeMask) | slots.payload_slots, 0);
}

// For both, `position` is zero if none was reserved.

extern "C" void weft_slow_event(uint32_t site, uint32_t stack_pointer, uint64_t position) {
  Reservation slots{nullptr, position, 0};
  if (FindRoom(slots)) slots.Finish(site, stack_pointer);
}

// `words` are those that the stub pushed before the id.
extern "C" void weft_slow_values(uint32_t id, uint64_t* words, uint64_t position) {
  const uint32_t pairs = id & ((1 << kValuePairBits) - 1);
  const uint32_t pointee_count = (id & kValueShapeMask) >> kValuePairBits;
  if (pointee_count == kHasProgram) return RunFetch(id, words);
  Reservation slots{nullptr, position, pairs};
  std::array<Text, kMostSiteValues> texts;
  for (uint32_t i = 0; i < pointee_count; ++i) {
    const auto pointee = std::bit_cast<Pointee>(static_cast<uint32_t>(words[(2 * pairs) + i]));
    texts[i] = FindPointee(pointee, words);
    words[pointee.value] = texts[i].start == nullptr ? 0 : texts[i].length + 1;
    slots.payload_slots += SlotsForText(texts[i].length);
  }
  if (!FindRoom(slots)) return;
  uint32_t top_bits = 0;
  for (size_t i = 0; i < pairs; ++i) {
    slots.FillPayload(i, words[2 * i], words[(2 * i) + 1]);
    top_bits |= (words[(2 * i) + 1] >> 63) << i;
  }
  for (uint32_t i = 0, index = pairs; i < pointee_count; ++i) {
    index = FillText(slots, index, texts[i]);
  }
  slots.Finish((id & ~kValueShapeMask) | slots.payload_slots, top_bits);
}

}  // namespace weft::runtime
