// An event is stored as the pause since the one before, and the number of its shape: its site with
// the step of the stack pointer. Frames have fixed sizes, so a program has few shapes, and their
// sequence repeats as its loops do.
#include "format/call_block.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "base/bytes.h"
#include "format/call_columns.h"

namespace weft {
namespace {

constexpr size_t kEventsInFullBlock = 1 << 18;
static_assert(kEventsInFullBlock + CallBlockEncoder::kLongestSpan <= kMaxCallEventsInBlock);

uint64_t ShapeOf(const CallEvent& event, uint32_t stack_pointer_before) {
  return (uint64_t{event.stack_pointer - stack_pointer_before} << 32) | event.site;
}

// Numbers shapes in order of appearance. It is kept so sparse that a first probe nearly always
// hits.
class ShapeNumbers {
 public:
  // An empty slot holds 0, and so leads to the first shape, which needs no slot.
  explicit ShapeNumbers(uint64_t first) : shapes_{first} {}

  const std::vector<uint64_t>& shapes() const { return shapes_; }

  // Writes a number for each event, and returns how many were entries.
  size_t Number(std::span<const CallEvent> events, uint16_t* numbers) {
    size_t entries = 0;
    for (size_t done = 0;
         (done = NumberWhileAtHome(events, done, numbers, entries)) < events.size();) {
      numbers[done] = FindOrAdd(ShapeOf(events[done], stack_pointer_));
      entries += IsEntry(events[done]);
      stack_pointer_ = events[done++].stack_pointer;
    }
    return entries;
  }

 private:
  static constexpr size_t kSlotsForEachShape = 8;
  static constexpr int kFirstBits = 7;

  static size_t IsEntry(const CallEvent& event) { return (~(event.site + 1) >> 1) & 1; }
  static size_t Home(uint64_t shape, int shift) { return (shape * 0x9e3779b97f4a7c15) >> shift; }

  // It calls nothing, so that all it needs stays in registers.
  [[gnu::noinline]] size_t NumberWhileAtHome(std::span<const CallEvent> events, size_t at,
                                             uint16_t* numbers, size_t& entries) {
    const uint16_t* slots = slots_.data();
    const uint64_t* shapes = shapes_.data();
    uint32_t stack_pointer = stack_pointer_;
    size_t more_entries = 0;
    for (; at < events.size(); ++at) {
      const uint64_t shape = ShapeOf(events[at], stack_pointer);
      const uint16_t number = slots[Home(shape, shift_)];
      if (shapes[number] != shape) break;
      numbers[at] = number;
      more_entries += IsEntry(events[at]);
      stack_pointer = events[at].stack_pointer;
    }
    stack_pointer_ = stack_pointer;
    entries += more_entries;
    return at;
  }

  uint16_t FindOrAdd(uint64_t shape) {
    uint16_t& slot = SlotOf(shape);
    if (shapes_[slot] == shape) return slot;
    const auto number = slot = static_cast<uint16_t>(shapes_.size());
    shapes_.push_back(shape);
    if (shapes_.size() * kSlotsForEachShape > slots_.size()) Grow();
    return number;
  }

  uint16_t& SlotOf(uint64_t shape) {
    size_t at = Home(shape, shift_);
    while (slots_[at] != 0 && shapes_[slots_[at]] != shape) at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }

  void Grow() {
    shift_ -= 2;
    slots_.assign(slots_.size() * 4, 0);
    for (size_t i = 1; i < shapes_.size(); ++i) SlotOf(shapes_[i]) = static_cast<uint16_t>(i);
  }

  std::vector<uint64_t> shapes_;
  std::vector<uint16_t> slots_ = std::vector<uint16_t>(1 << kFirstBits);
  int shift_ = 64 - kFirstBits;
  uint32_t stack_pointer_ = 0;
};

// Returns how many it wrote before a long one.
size_t WriteShortPauses(std::span<const CallEvent> events, uint64_t time_ns, uint8_t* pauses) {
  size_t count = 0;
  for (; count < events.size(); ++count) {
    const uint64_t pause = events[count].time_ns - time_ns;
    if (pause >= kLongPause) break;
    time_ns = events[count].time_ns;
    pauses[count] = static_cast<uint8_t>(pause);
  }
  return count;
}

template <typename T>
std::string_view BytesOf(const std::vector<T>& column) {
  return {reinterpret_cast<const char*>(column.data()), column.size() * sizeof(T)};
}

// Also fills `functions`.
ByteWriter EncodeShapes(std::span<const uint64_t> shapes, std::vector<uint32_t>& functions) {
  absl::flat_hash_map<uint32_t, uint32_t> places;
  ByteWriter out;
  uint64_t previous_site = 0;
  for (const uint64_t shape : shapes) {
    const CallEvent event{.site = static_cast<uint32_t>(shape)};
    const auto [place, added] = places.try_emplace(event.function(), functions.size());
    if (added) functions.push_back(event.function());
    out.Delta(CallSite(place->second, event.edge()), previous_site);
    uint64_t zero = 0;
    out.Delta(static_cast<uint64_t>(static_cast<int64_t>(shape) >> 32), zero);
  }
  return out;
}

}  // namespace

struct CallBlockEncoder::State {
  explicit State(uint64_t start_ns) : time{start_ns, start_ns} {}

  TimeRange time;
  uint64_t calls = 0;
  std::optional<ShapeNumbers> numbers;
  std::vector<uint16_t> sequence;
  std::vector<uint8_t> pauses;
  ByteWriter long_pauses;
  ByteWriter marks;
  size_t mark_count = 0;
};

CallBlockEncoder::CallBlockEncoder() = default;
CallBlockEncoder::CallBlockEncoder(CallBlockEncoder&&) noexcept = default;
CallBlockEncoder::~CallBlockEncoder() = default;

bool CallBlockEncoder::empty() const { return state_ == nullptr; }

bool CallBlockEncoder::full() const {
  return !empty() &&
         (state_->pauses.size() >= kEventsInFullBlock ||
          state_->mark_count >= kMaxMarksInBlock / 2 ||
          (state_->numbers && state_->numbers->shapes().size() + kLongestSpan > kMaxCallShapes));
}

void CallBlockEncoder::Add(std::span<const CallEvent> events) {
  if (events.empty()) return;
  if (empty()) state_ = std::make_unique<State>(events.front().time_ns);
  State& state = *state_;
  if (!state.numbers) state.numbers.emplace(ShapeOf(events.front(), 0));
  const size_t before = state.pauses.size();
  state.sequence.resize(before + events.size());
  state.pauses.resize(before + events.size());
  state.calls += state.numbers->Number(events, &state.sequence[before]);

  uint64_t& time_ns = state.time.to_ns;
  for (size_t at = 0; at < events.size(); ++at) {
    const size_t written =
        WriteShortPauses(events.subspan(at), time_ns, &state.pauses[before + at]);
    at += written;
    if (written > 0) time_ns = events[at - 1].time_ns;
    if (at == events.size() || events[at].time_ns < time_ns) continue;
    state.pauses[before + at] = kLongPause;
    state.long_pauses.Varint(events[at].time_ns - time_ns - kLongPause);
    time_ns = events[at].time_ns;
  }
}

void CallBlockEncoder::Mark(ThreadMark mark, uint64_t time_ns) {
  if (empty()) state_ = std::make_unique<State>(time_ns);
  State& state = *state_;
  const uint64_t pause = time_ns - std::min(time_ns, state.time.to_ns);
  state.time.to_ns += pause;
  state.marks.Varint(state.pauses.size());
  state.marks.Fixed(mark);
  state.marks.Varint(pause);
  ++state.mark_count;
}

CallBlock CallBlockEncoder::Take() {
  if (empty()) return {.time = {0, 0}};
  const std::unique_ptr<State> state = std::move(state_);
  CallBlock block{.time = state->time, .calls = state->calls};
  const ByteWriter shapes =
      state->numbers ? EncodeShapes(state->numbers->shapes(), block.functions) : ByteWriter();
  ByteWriter out;
  out.Varint(state->mark_count);
  out.Append(state->marks.bytes());
  WriteCallColumn(shapes.bytes(), ColumnTexture::kRepetitive, out);
  WriteCallColumn(BytesOf(state->sequence), ColumnTexture::kRepetitive, out);
  WriteCallColumn(BytesOf(state->pauses), ColumnTexture::kNoisy, out);
  WriteCallColumn(state->long_pauses.bytes(), ColumnTexture::kNoisy, out);
  block.packed = out.bytes();
  return block;
}

std::string CallsPayload(TaskId task, const CallBlock& block, std::span<const FrameId> frames) {
  ByteWriter out;
  out.Varint(Index(task));
  out.Varint(frames.size());
  uint64_t previous = 0;
  for (const FrameId frame : frames) out.Delta(Index(frame), previous);
  return out.bytes() + block.packed;
}

}  // namespace weft
