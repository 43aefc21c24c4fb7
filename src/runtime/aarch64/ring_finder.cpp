// AArch64 has no register to spare, so a thread finds its ring in a table, by its thread pointer.
// The tables hold only hints: what counts is the owner or the thread that a ring itself names.
#include <algorithm>

#include "runtime/runtime.h"

namespace weft::runtime {

// A thread pointer that a child of clone has too. Those threads must tell themselves apart by id.
struct Sharing {
  std::atomic<uint64_t> key;    // zero if this entry is free
  std::atomic<int64_t> waiter;  // a parent that runs again only once the child is gone, or zero
};

// entry.S repeats the first three.
struct WipedPage {
  uint64_t cookie;
  std::atomic<uint64_t> ring_list;
  // Each has the four newest hints for its keys, the newest lowest.
  std::array<std::atomic<uint64_t>, 2048> by_key;
  std::array<std::atomic<uint16_t>, 8192> by_thread;
  std::atomic<uint64_t> sharings_used;
  std::array<Sharing, 2046> sharings;
};
static_assert(sizeof(WipedPage) <= kWipedPageSize && kMostRings == 0x4000);
static_assert(offsetof(PrivateState, settings.extensions) == 8 && kScalableVectors == 1 &&
              kStreamingVectors == 2 && kMemoryTags == 4);

extern "C" [[gnu::visibility("hidden")]] WipedPage weft_wiped_page;

namespace {

constexpr uint16_t kHintBit = 0x8000;  // the others are a ring's index

uint64_t OwnKey() { return ThreadPointer() ^ ProcessCookie(); }

std::atomic<uint64_t>& HintsFor(uint64_t key) {
  return weft_wiped_page.by_key[(key * 0x9e3779b97f4a7c15) >> 53];
}

std::atomic<uint16_t>& HintForThread(uint32_t tid) {
  return weft_wiped_page.by_thread[tid % weft_wiped_page.by_thread.size()];
}

Sharing* FindSharing(uint64_t key) {
  for (uint64_t i = 0; i < weft_wiped_page.sharings_used; ++i) {
    if (weft_wiped_page.sharings[i].key == key) return &weft_wiped_page.sharings[i];
  }
  return nullptr;
}

Sharing* AddSharing(uint64_t key) {
  for (uint64_t i = 0; i < weft_wiped_page.sharings.size(); ++i) {
    uint64_t free = 0;
    if (!weft_wiped_page.sharings[i].key.compare_exchange_strong(free, key)) continue;
    for (uint64_t used = weft_wiped_page.sharings_used; used <= i;) {
      if (weft_wiped_page.sharings_used.compare_exchange_weak(used, i + 1)) break;
    }
    return &weft_wiped_page.sharings[i];
  }
  return nullptr;
}

RingHeader* RingWithOwner(uint64_t key) {
  for (uint64_t hints = HintsFor(key); hints != 0; hints >>= 16) {
    auto* ring = At<RingHeader>(
        __atomic_load_n(&weft_state.late_rings[hints % kMostRings], __ATOMIC_ACQUIRE));
    if (ring != nullptr && ring->owner == key) return ring;
  }
  return nullptr;
}

RingHeader* RingOfThread(int64_t tid) {
  const auto is_own = [&](const RingHeader* ring) {
    return ring != nullptr && ring->thread.tid == tid && ring->thread.cookie == weft_process_cookie;
  };
  const uint16_t hint = HintForThread(tid);
  if (hint == 0) return nullptr;
  RingHeader* ring = LiveRing(hint % kMostRings);
  for (uint32_t i = 0; !is_own(ring) && i < RingsUsed(); ++i) ring = LiveRing(i);
  return is_own(ring) ? ring : nullptr;
}

}  // namespace

bool PointAt(const RingHeader& ring) {
  const uint32_t index = ring.index % kMostRings;
  ListRing(index, AddressOf(&ring));
  weft_wiped_page.ring_list = AddressOf(weft_state.late_rings.data());
  HintForThread(ring.thread.tid) = kHintBit | index;
  std::atomic<uint64_t>& hints = HintsFor(OwnKey());
  for (uint64_t older = hints; older % 0x10000 != (kHintBit | index);) {
    if (hints.compare_exchange_weak(older, (older << 16) | kHintBit | index)) break;
  }
  return true;
}

uint64_t OwnerMark() { return FindSharing(OwnKey()) != nullptr ? kNoOwner : OwnKey(); }

// A thread loses sight of its ring when it changes its thread pointer, as each program does early
// on, and when newer threads crowd its hint out.
RingHeader* OwnRing() {
  if (weft_process_cookie == 0) return nullptr;
  const uint64_t key = OwnKey();
  if (RingHeader* ring = RingWithOwner(key)) return ring;
  const int64_t tid = Call(SYS_gettid);
  if (Sharing* sharing = FindSharing(key); sharing != nullptr && sharing->waiter == tid) {
    sharing->waiter = 0;
    sharing->key = 0;
  }
  RingHeader* ring = RingOfThread(tid);
  if (ring != nullptr && OwnerMark() == key && PointAt(*ring)) ring->owner = key;
  return ring;
}

RingHeader* RegainRing() { return OwnRing(); }

void BeforeSharingThreadPointer(bool until_it_is_back) {
  RingHeader* ring = OwnRing();
  // One that cannot ask for its id would not find its ring again.
  const int64_t tid = Call(SYS_gettid);
  if (Failed(tid)) return;
  Sharing* sharing = FindSharing(OwnKey());
  if (sharing != nullptr && until_it_is_back) return;
  if (sharing == nullptr) sharing = AddSharing(OwnKey());
  if (sharing == nullptr) return;
  sharing->waiter = until_it_is_back ? tid : 0;
  if (ring != nullptr) ring->owner = kNoOwner;
}

}  // namespace weft::runtime
