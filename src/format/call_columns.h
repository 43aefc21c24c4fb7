// What the writer and the reader of a calls chunk agree on. docs/format.md has the layout.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "format/call_event.h"

namespace weft {

inline constexpr size_t kMaxCallEventsInBlock = 1 << 19;
inline constexpr size_t kMaxCallShapes = 1 << 16;
inline constexpr size_t kMaxMarksInBlock = 1 << 12;

// In the column of pauses: the rest of this one is in the column of long pauses.
inline constexpr uint8_t kLongPause = 255;

// A shape has the step of the stack pointer in its high half, and a site in its low half. So does
// an event's place, with the stack pointer itself, and each is made from the other in one
// operation.
inline constexpr uint64_t kStackHalf = ~uint64_t{0} << 32;

inline uint64_t PlaceOfEvent(const CallEvent& event) {
  return (uint64_t{event.stack_pointer} << 32) | event.site;
}

enum class ColumnTexture : uint8_t {
  kRepetitive,
  kNoisy,  // looking for repeats would only cost time
};

void WriteCallColumn(std::string_view column, ColumnTexture texture, ByteWriter& out);

// Fails the cursor if the column is malformed, or longer than `most_bytes`.
std::string ReadCallColumn(ByteCursor& in, size_t most_bytes);

}  // namespace weft
