#include "rings/call_ring.h"

#include <algorithm>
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
  if (ticks - earliest_ticks_ > tick_span_ || site == 0) return std::nullopt;
  return CallEvent{line.ToNs(ticks), site, slot.stack_pointer};
}

CallRing::Batch CallRing::Read(std::span<CallEvent> events, const Moment& now) {
  if (now.ticks - earliest_ticks_ > kOldestTicks && now.ticks > earliest_ticks_) {
    earliest_ticks_ = now.ticks - kOldestTicks;
  }
  tick_span_ = std::min(now.ticks + kLeewayTicks - earliest_ticks_, 2 * kOldestTicks);
  const uint64_t head = std::min(header_.head.load(std::memory_order_acquire), position_ + size_);
  const TickLine& line = now.line;

  Batch batch{.count = RecoverSkipped(events, line)};
  while (position_ < head && batch.count < events.size() && !batch.precedes_loss) {
    const std::optional<CallEvent> event = Finished(position_, line);
    if (event && event->function() != 0) {
      batch.count += ReadRun(events.subspan(batch.count), head, line);
      continue;
    }
    if (!event && !PassUnfinished(head, now)) break;
    if (event) NotBefore(event->time_ns);
    batch.precedes_loss = event.has_value();
    position_ += sizeof(RingSlot);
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
  uint64_t latest_ns = std::max(latest_ns_, first_ns);
  CallEvent* out = events.data();
  out[0] = {latest_ns, slots[0].site, slots[0].stack_pointer};
  size_t count = 1;
  for (; count < most; ++count) {
    __builtin_prefetch(&slots[count + kPrefetchedSlots]);
    zero += StampOffset(sizeof(RingSlot));
    const uint64_t ticks = slots[count].stamp.load(std::memory_order_acquire) - zero;
    uint64_t site_and_stack = 0;
    std::memcpy(&site_and_stack, &slots[count].site, sizeof site_and_stack);
    if (ticks >= longest || static_cast<uint32_t>(site_and_stack) < SiteId(1, {})) break;
    out[count].time_ns = latest_ns = std::max(latest_ns, first_ns + ((ticks * slope) >> 32));
    std::memcpy(&out[count].site, &site_and_stack, sizeof site_and_stack);
  }
  position_ += count * sizeof(RingSlot);
  latest_ns_ = latest_ns;
  return count;
}

size_t CallRing::RecoverSkipped(std::span<CallEvent> events, const TickLine& line) {
  size_t count = 0;
  std::erase_if(skipped_, [&](uint64_t position) {
    const std::optional<CallEvent> event = Finished(position, line);
    if (!event || event->function() == 0 || count == events.size()) return false;
    events[count++] = {latest_ns_, event->site, event->stack_pointer};
    --unfinished_;
    return true;
  });
  return count;
}

// A signal handler can come between the reserving of a slot and its filling. It may log more than
// a ring's worth before it returns, or never return.
bool CallRing::PassUnfinished(uint64_t head, const Moment& now) {
  uint64_t later = position_ + sizeof(RingSlot);
  while (later < head && !Finished(later, now.line)) later += sizeof(RingSlot);
  if (later >= head || Finished(position_, now.line)) return false;

  const uint64_t now_ns = now.line.ToNs(now.ticks);
  if (!stuck_ || stuck_->first != position_) stuck_ = {position_, now_ns};
  if (!now.writer_is_gone && head - position_ <= size_ / 2 &&
      now_ns < stuck_->second + kLongestInterruption) {
    return false;
  }
  if (skipped_.size() == kMostSkipped) skipped_.erase(skipped_.begin());
  skipped_.push_back(position_);
  ++unfinished_;
  return true;
}

}  // namespace weft
