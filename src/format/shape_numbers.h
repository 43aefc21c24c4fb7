#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "format/call_columns.h"

namespace weft {

// Numbers shapes in order of appearance. It is kept so sparse that a first probe nearly always
// hits.
class ShapeNumbers {
 public:
  // An empty slot holds 0, and so leads to the first shape, which needs no slot.
  explicit ShapeNumbers(const CallEvent& first) : shapes_{PlaceOfEvent(first)} {}

  const std::vector<uint64_t>& shapes() const { return shapes_; }

  // Writes a number for each event.
  void Number(std::span<const CallEvent> events, uint16_t* numbers) {
    for (size_t at = 0; at < events.size(); ++at) {
      at += NumberWhileAtHome(events.subspan(at), numbers + at);
      if (at == events.size()) break;
      const uint64_t place = PlaceOfEvent(events[at]);
      numbers[at] = FindOrAdd(place - std::exchange(stack_half_, place & kStackHalf));
      twice_the_exits_ += TwiceIfExit(place);
    }
  }

  uint64_t exits() const { return twice_the_exits_ / 2; }

 private:
  static constexpr size_t kSlotsForEachShape = 8;
  static constexpr int kFirstBits = 7;

  static uint64_t TwiceIfExit(uint64_t place) { return (place + 1) & 2; }
  static size_t Home(uint64_t shape, int shift) { return (shape * 0x9e3779b97f4a7c15) >> shift; }

  // Returns how many it numbered. It calls nothing, so that all it needs stays in registers.
  [[gnu::noinline]] size_t NumberWhileAtHome(std::span<const CallEvent> events, uint16_t* numbers) {
    size_t at = 0;
    uint64_t stack_half = stack_half_;
    uint64_t twice_the_exits = twice_the_exits_;
#pragma GCC unroll 4
    for (; at < events.size(); ++at) {
      const uint64_t place = PlaceOfEvent(events[at]);
      const uint64_t shape = place - stack_half;
      const uint16_t number = slots_[Home(shape, shift_)];
      if (shapes_[number] != shape) break;
      numbers[at] = number;
      twice_the_exits += TwiceIfExit(place);
      stack_half = place & kStackHalf;
    }
    stack_half_ = stack_half;
    twice_the_exits_ = twice_the_exits;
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
  uint64_t stack_half_ = 0;
  uint64_t twice_the_exits_ = 0;
};

}  // namespace weft
