#include "rings/call_ring.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/clock.h"
#include "rings/futex.h"
#include "runtime/site_abi.h"

namespace weft {
namespace {

// Hours: longer than any event lies unread, and shorter than a lap makes a stale slot look.
constexpr uint64_t kOldestTicks = uint64_t{1} << 45;
// For slots that are finished while they are being read.
constexpr uint64_t kLeewayTicks = uint64_t{1} << 32;
constexpr uint64_t kSkewTicks = 1 << 12;

constexpr uint64_t kLongestInterruption = 200 * kMillisecond;
constexpr size_t kMostSkipped = 16;
constexpr size_t kPrefetchedSlots = 128;

static_assert(offsetof(RingSlot, stack_pointer) == offsetof(RingSlot, site) + 4 &&
              offsetof(CallEvent, stack_pointer) == offsetof(CallEvent, site) + 4);

bool IsCall(uint32_t site) {
  return static_cast<int32_t>(site) >= static_cast<int32_t>(SiteId(1, {}));
}
bool HasValues(uint32_t site) { return (site & kValueSiteBit) != 0; }

// In the ring.
uint64_t SizeOfEvent(const CallEvent& event) {
  const uint32_t count = HasValues(event.site) ? event.site : event.stack_pointer;
  return (1 + (IsCall(event.site) ? 0 : count & kMostPayloadSlots)) * sizeof(RingSlot);
}

// As a local it stays in registers, which a CallRing's members do not.
struct SlotView {
  const RingSlot* slots;
  uint64_t mask;

  const RingSlot& operator[](uint64_t position) const {
    return *reinterpret_cast<const RingSlot*>(reinterpret_cast<const char*>(slots) +
                                              (position & mask));
  }
};

// False if an event that a signal handler held up for a whole lap was finished on top of this one.
inline bool CopyValues(SlotView slots, uint64_t position, const CallEvent& event, uint64_t* out) {
  static_assert(ValueRecord::kHeaderWords * sizeof *out == sizeof(RingSlot));
  const size_t count = event.site & kMostPayloadSlots;
  out = ValueRecord::Begin(out, event.time_ns, ValueSiteNumber(event.site), 2 * count);
  uint64_t top_bits = event.stack_pointer;
  for (const uint64_t* end = out + (2 * count); out < end; out += 2, top_bits >>= 1) {
    position += sizeof(RingSlot);
    const auto& slot = reinterpret_cast<const PayloadSlot&>(slots[position]);
    const uint64_t doubled = slot.second_doubled.load(std::memory_order_relaxed);
    if ((doubled & kStampBit) != 0) [[unlikely]]
      return false;
    out[0] = slot.first;
    out[1] = std::rotr(doubled | (top_bits & 1), 1);
  }
  return true;
}

}  // namespace

CallRing::CallRing(RingHeader& header, uint64_t size)
    : header_(header),
      slots_(reinterpret_cast<const RingSlot*>(reinterpret_cast<const char*>(&header) +
                                               kRingHeaderSize)),
      size_(size),
      start_(header.tail & ~(size - 1)),
      position_(start_),
      earliest_ticks_(header.claim_time - kSkewTicks) {}

std::optional<CallEvent> CallRing::Finished(uint64_t position, const TickLine& line) const {
  const RingSlot& slot = SlotAt(position);
  const uint64_t ticks = slot.stamp.load(std::memory_order_acquire) - StampOffset(position);
  const uint32_t site = slot.site;
  if (ticks - earliest_ticks_ > tick_span_ || (ticks & kStampBit) == 0 || site == 0) {
    return std::nullopt;
  }
  return CallEvent{line.ToNs(ticks), site, slot.stack_pointer};
}

CallRing::Batch CallRing::Read(std::span<CallEvent> events, std::span<uint64_t> values,
                               const Moment& now) {
  if (now.ticks - earliest_ticks_ > kOldestTicks && now.ticks > earliest_ticks_) {
    earliest_ticks_ = now.ticks - kOldestTicks;
  }
  tick_span_ = std::min(now.ticks + kLeewayTicks - earliest_ticks_, 2 * kOldestTicks);
  const uint64_t head = std::min(header_.head.load(std::memory_order_acquire), position_ + size_);
  const TickLine& line = now.line;

  Batch batch = RecoverSkipped(events, values, line);
  while (position_ < head && !batch.precedes_loss) {
    batch.is_full =
        batch.count == events.size() || values.size() - batch.value_words < ValueRecord::kMostWords;
    if (batch.is_full) break;
    const std::optional<CallEvent> event = Finished(position_, line);
    if (event && IsCall(event->site)) {
      batch.count += ReadRun(events.subspan(batch.count), head, line);
    } else if (!event || position_ + SizeOfEvent(*event) > head) {
      if (!PassUnfinished(head, now)) break;
    } else if (HasValues(event->site)) {
      batch.value_words += ReadValueRun(values.subspan(batch.value_words), head, line);
    } else {
      NotBefore(event->time_ns);
      batch.precedes_loss = true;
      position_ += SizeOfEvent(*event);
    }
  }

  header_.tail = position_;
  if (header_.wants_room != 0 && header_.head - position_ < size_ / 2) {
    header_.wants_room = 0;
    WakeWaiters(header_.wants_room);
  }
  return batch;
}

// From a finished slot on, for as long as nothing is unusual. Times count from that slot's, so that
// one comparison shows a slot to be finished, and the product fits in 64 bits.
size_t CallRing::ReadRun(std::span<CallEvent> events, uint64_t head, const TickLine& line) {
  const RingSlot* slots = &SlotAt(position_);
  const uint64_t bytes = std::min(head - position_, size_ - (position_ & (size_ - 1)));
  const size_t most = std::min(events.size(), (bytes + sizeof(RingSlot) - 1) / sizeof(RingSlot));
  const auto slope = static_cast<uint64_t>(line.slope);
  const uint64_t longest = std::min(UINT64_MAX / slope, kLeewayTicks);
  uint64_t zero = slots[0].stamp.load(std::memory_order_acquire);
  const uint64_t first_ns = line.ToNs(zero - StampOffset(position_));
  uint64_t latest_ns = std::max(latest_ns_ + 1, first_ns);
  CallEvent* out = events.data();
  out[0] = {latest_ns, slots[0].site, slots[0].stack_pointer};
  size_t count = 1;
  for (; count < most; ++count) {
    __builtin_prefetch(&slots[count + kPrefetchedSlots]);
    zero += StampOffset(sizeof(RingSlot));
    const uint64_t ticks = slots[count].stamp.load(std::memory_order_acquire) - zero;
    uint64_t site_and_stack = 0;
    std::memcpy(&site_and_stack, &slots[count].site, sizeof site_and_stack);
    // Two stamps differ by an even number, so the rotation makes a payload's difference huge.
    if (std::rotr(ticks, 1) >= longest / 2 || !IsCall(static_cast<uint32_t>(site_and_stack))) break;
    out[count].time_ns = latest_ns = std::max(latest_ns + 1, first_ns + ((ticks * slope) >> 32));
    std::memcpy(&out[count].site, &site_and_stack, sizeof site_and_stack);
  }
  position_ += count * sizeof(RingSlot);
  latest_ns_ = latest_ns;
  return count;
}

// From a finished slot on, as in ReadRun. Returns how many words it wrote.
size_t CallRing::ReadValueRun(std::span<uint64_t> values, uint64_t head, const TickLine& line) {
  const SlotView slots{slots_, size_ - 1};
  const auto slope = static_cast<uint64_t>(line.slope);
  const uint64_t longest = std::min(UINT64_MAX / slope, kLeewayTicks);
  uint64_t position = position_;
  const uint64_t zero =
      slots[position].stamp.load(std::memory_order_acquire) - StampOffset(position);
  const uint64_t first_ns = line.ToNs(zero);
  uint64_t latest_ns = latest_ns_;
  uint64_t* out = values.data();
  // A record has as many words as it takes of the ring, so one limit serves for both.
  const uint64_t end = std::min(head, position + values.size_bytes());
  while (position < end) {
    const RingSlot& slot = slots[position];
    __builtin_prefetch(&slot + kPrefetchedSlots);
    const uint64_t ticks =
        slot.stamp.load(std::memory_order_acquire) - StampOffset(position) - zero;
    const CallEvent event{0, slot.site, slot.stack_pointer};
    if (std::rotr(ticks, 1) >= longest / 2 || !HasValues(event.site)) break;
    const uint64_t next = position + SizeOfEvent(event);
    if (next > end) break;
    latest_ns = std::max(latest_ns + 1, first_ns + ((ticks * slope) >> 32));
    if (CopyValues(slots, position, {latest_ns, event.site, event.stack_pointer}, out)) [[likely]] {
      out += (next - position) / sizeof *out;
    } else {
      ++unfinished_;
    }
    position = next;
  }
  position_ = position;
  latest_ns_ = latest_ns;
  return out - values.data();
}

CallRing::Batch CallRing::RecoverSkipped(std::span<CallEvent> events, std::span<uint64_t> values,
                                         const TickLine& line) {
  Batch batch;
  for (Skipped& skipped : skipped_) {
    std::optional<CallEvent> event = Finished(skipped.position, line);
    if (!event || skipped.position + SizeOfEvent(*event) > skipped.end) continue;
    event->time_ns = latest_ns_ + 1;
    const bool is_call = IsCall(event->site) && batch.count < events.size();
    const bool has_values =
        HasValues(event->site) && values.size() - batch.value_words >= ValueRecord::kMostWords &&
        CopyValues({slots_, size_ - 1}, skipped.position, *event, &values[batch.value_words]);
    // Its slots were free, so part of it may be another event's if the next lap has come to them.
    std::atomic_thread_fence(std::memory_order_acquire);
    if ((!is_call && !has_values) || header_.head > skipped.position + size_) continue;
    ++latest_ns_;
    if (is_call) events[batch.count++] = *event;
    if (has_values) batch.value_words += SizeOfEvent(*event) / sizeof(uint64_t);
    skipped.position += SizeOfEvent(*event);
    if (skipped.position == skipped.end) --unfinished_;
  }
  std::erase_if(skipped_, [](const Skipped& skipped) { return skipped.position == skipped.end; });
  return batch;
}

// A signal handler can come between the reserving of a slot and its filling. It may log more than
// a ring's worth before it returns, or never return.
bool CallRing::PassUnfinished(uint64_t head, const Moment& now) {
  uint64_t later = position_ + sizeof(RingSlot);
  while (later < head && !Finished(later, now.line)) later += sizeof(RingSlot);
  if (later >= head) return false;
  if (const auto event = Finished(position_, now.line);
      event && position_ + SizeOfEvent(*event) <= later) {
    return false;
  }

  const uint64_t now_ns = now.line.ToNs(now.ticks);
  if (!stuck_ || stuck_->first != position_) stuck_ = {position_, now_ns};
  if (!now.writer_is_gone && head - position_ <= size_ / 2 &&
      now_ns < stuck_->second + kLongestInterruption) {
    return false;
  }
  if (skipped_.size() == kMostSkipped) skipped_.erase(skipped_.begin());
  skipped_.push_back({position_, later});
  position_ = later;
  ++unfinished_;
  return true;
}

}  // namespace weft
