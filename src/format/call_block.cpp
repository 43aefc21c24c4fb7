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

// Numbers shapes in order of appearance. It is kept so sparse that a first probe nearly always
// hits.
class ShapeNumbers {
 public:
  // What a first probe needs, as plain values that can stay in registers until a shape is added.
  struct View {
    size_t Home(uint64_t shape) const { return (shape * 0x9e3779b97f4a7c15) >> shift; }

    const uint16_t* slots;
    const uint64_t* shapes;
    int shift;
  };

  // An empty slot holds 0, and so leads to the first shape, which needs no slot.
  explicit ShapeNumbers(uint64_t first) : shapes_{first} {}

  View view() const { return {slots_.data(), shapes_.data(), shift_}; }
  const std::vector<uint64_t>& shapes() const { return shapes_; }

  uint16_t FindOrAdd(uint64_t shape) {
    uint16_t& slot = SlotOf(shape);
    if (shapes_[slot] == shape) return slot;
    const auto number = slot = static_cast<uint16_t>(shapes_.size());
    shapes_.push_back(shape);
    if (shapes_.size() * kSlotsForEachShape > slots_.size()) Grow();
    return number;
  }

 private:
  static constexpr size_t kSlotsForEachShape = 8;
  static constexpr int kFirstBits = 7;

  uint16_t& SlotOf(uint64_t shape) {
    size_t at = view().Home(shape);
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
};

uint64_t ShapeOf(const CallEvent& event, uint32_t stack_pointer_before) {
  return (uint64_t{event.stack_pointer - stack_pointer_before} << 32) | event.site;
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
  uint32_t stack_pointer = 0;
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

  // Locals, because a store of a byte could change any member for all the compiler knows.
  uint16_t* sequence = &state.sequence[before];
  uint8_t* pauses = &state.pauses[before];
  ShapeNumbers::View known = state.numbers->view();
  uint64_t time_ns = state.time.to_ns;
  uint32_t stack_pointer = state.stack_pointer;
  uint32_t exits = 0;
  for (const CallEvent event : events) {
    const uint64_t shape = ShapeOf(event, std::exchange(stack_pointer, event.stack_pointer));
    uint16_t number = known.slots[known.Home(shape)];
    if (known.shapes[number] != shape) [[unlikely]] {
      number = state.numbers->FindOrAdd(shape);
      known = state.numbers->view();
    }
    *sequence++ = number;
    exits += (event.site + 1) & 2;  // 2 for kReturn and kTailCall

    uint64_t pause = event.time_ns - time_ns;
    if (pause >= kLongPause) [[unlikely]] {
      pause = event.time_ns < time_ns ? 0 : pause;
      if (pause > 0) state.long_pauses.Varint(pause - kLongPause);
      *pauses++ = pause > 0 ? kLongPause : 0;
    } else {
      *pauses++ = static_cast<uint8_t>(pause);
    }
    time_ns += pause;
  }
  state.time.to_ns = time_ns;
  state.stack_pointer = stack_pointer;
  state.calls += events.size() - exits / 2;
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
