#include "trace/held_values.h"

#include "format/standard_kinds.h"
#include "trace/value_stream.h"

namespace weft {
namespace {

// The first field is the call's stack pointer.
uint32_t StackPointerIn(ValueRecord record, const ValueLayout& layout) {
  if (!layout.decoder) return record.payload().empty() ? 0 : record.payload().front();
  std::string data;
  AppendFetched(record.payload(), data);
  data.resize(layout.decoder->data_size());
  ByteWriter unused;
  const Value value = layout.decoder->Decode(0, data, unused);
  return std::holds_alternative<uint64_t>(value) ? std::get<uint64_t>(value) : 0;
}

}  // namespace

void HeldValues::Match(const CallEvent& event) {
  const Call call(event.stack_pointer, event.edge());
  auto record = waiting_.extract(call);
  if (event.edge() == CallEdge::kEnter) {
    if (record) entered_ns_[event.stack_pointer] = event.time_ns;
  } else if (const auto entered = entered_ns_.extract(event.stack_pointer);
             entered && event.time_ns - entered.mapped() < min_time_ns_) {
    // At once, or a long --min-time would hold every brief call of that long.
    const auto [first, end] =
        held_.equal_range({entered.mapped(), {event.stack_pointer, CallEdge::kEnter}});
    if (first != end) held_.erase(std::prev(end));
    return;
  }
  if (record) held_.emplace(std::pair(event.time_ns, call), std::move(record.mapped()));
}

std::span<const uint64_t> HeldValues::Hold(std::span<const uint64_t> records,
                                           std::span<const CallEvent> events) {
  others_.clear();
  for (const uint64_t* next = records.data(); next < records.data() + records.size();) {
    const ValueRecord record(next);
    const ValueLayout* layout = sites_.LayoutOf(record.site());
    const std::span words(std::exchange(next, record.end()), record.end());
    if (layout == nullptr ||
        (layout->kind.type != kArgumentsType && layout->kind.type != kResultType)) {
      others_.insert(others_.end(), words.begin(), words.end());
      continue;
    }
    for (; !events.empty() && events.front().time_ns < record.time_ns(); events = events.subspan(1))
      Match(events.front());
    const CallEdge edge =
        layout->kind.type == kArgumentsType ? CallEdge::kEnter : CallEdge::kReturn;
    const Call call(StackPointerIn(record, *layout), edge);
    // Two calls can fall within one tick of the clock.
    for (; waiting_.contains(call) && !events.empty() && events.front().time_ns == record.time_ns();
         events = events.subspan(1))
      Match(events.front());
    waiting_[call].assign(words.begin(), words.end());
  }
  for (const CallEvent& event : events) Match(event);
  return others_;
}

std::span<const uint64_t> HeldValues::Release(std::span<const CallEvent> kept) {
  released_.clear();
  for (const CallEvent& event : kept) {
    const auto [first, end] =
        held_.equal_range({event.time_ns, {event.stack_pointer, event.edge()}});
    if (first == end) continue;
    auto record = held_.extract(first);
    record.mapped().front() = event.time_ns;
    released_.insert(released_.end(), record.mapped().begin(), record.mapped().end());
  }
  return released_;
}

void HeldValues::Forget(uint64_t time_ns) {
  while (!held_.empty() && held_.begin()->first.first + min_time_ns_ < time_ns)
    held_.erase(held_.begin());
  if (held_.empty()) entered_ns_.clear();
}

}  // namespace weft
