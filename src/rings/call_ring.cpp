#include "rings/call_ring.h"

#include <algorithm>

#include "base/clock.h"
#include "rings/futex.h"

namespace weft {
namespace {

// Hours: longer than any event lies unread, and shorter than a lap makes a stale slot look.
constexpr uint64_t kOldestTicks = uint64_t{1} << 45;
// For slots that are finished while they are being read.
constexpr uint64_t kLeewayTicks = uint64_t{1} << 32;
constexpr uint64_t kSkewTicks = 1 << 12;

constexpr uint64_t kLongestInterruption = 200 * kMillisecond;
constexpr size_t kMostSkipped = 16;
constexpr uint64_t kPrefetchDistance = 1024;

}  // namespace

CallRing::CallRing(RingHeader& header, uint64_t size)
    : header_(header),
      slots_(reinterpret_cast<const RingSlot*>(reinterpret_cast<const char*>(&header) +
                                               kRingHeaderSize)),
      size_(size),
      start_(header.tail & ~(size - 1)),
      position_(start_),
      earliest_ticks_(header.claim_time - kSkewTicks) {}

inline std::optional<CallEvent> CallRing::Finished(uint64_t position, const TickLine& line) const {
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
  const TickLine line = now.line;

  Batch batch{.count = RecoverSkipped(events, line)};
  uint64_t position = position_;
  uint64_t latest_ns = latest_ns_;
  for (; position < head && batch.count < events.size(); position += sizeof(RingSlot)) {
    __builtin_prefetch(&SlotAt(position + kPrefetchDistance));
    std::optional<CallEvent> event = Finished(position, line);
    if (!event) [[unlikely]] {
      position_ = position;
      if (PassUnfinished(head, now)) continue;
      break;
    }
    event->time_ns = latest_ns = std::max(latest_ns, event->time_ns);
    if (event->function() == 0) [[unlikely]] {
      batch.precedes_loss = true;
      position += sizeof(RingSlot);
      break;
    }
    events[batch.count++] = *event;
  }
  position_ = position;
  latest_ns_ = latest_ns;

  header_.tail = position_;
  if (header_.wants_room != 0 && header_.head - position_ < size_ / 2) {
    header_.wants_room = 0;
    WakeWaiters(header_.wants_room);
  }
  return batch;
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
