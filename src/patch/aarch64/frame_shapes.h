#pragma once

#include <cstdint>
#include <string_view>

#include "binary/frame_rows.h"

namespace weft::patch {

// Whether the stack pointer is as the caller left it, as it is when a function starts and ends.
inline bool IsFrameless(const FrameShape& shape) {
  constexpr uint32_t kDwarfSp = 31;
  return shape.cfa_register == kDwarfSp && shape.cfa_offset == 0;
}

// What is true as `code` begins. Where a leaf's first store also makes its frame, LLVM before 15
// states that frame from the start.
FrameShape ShapeAtStart(FrameShape stated, std::string_view code);

// gcc 12 leaves the no-ops of -fpatchable-function-entry, and a landing pad, out of the entry.
inline constexpr bool kEntriesMayBeginLate = true;
bool MayPrecedeUnwindEntry(std::string_view code);

// As it has not in a thread's first function, whose return address is said to be undefined.
inline bool HasOrdinaryCaller(const FrameShape& shape) {
  return !IsFrameless(shape) || shape.saved_registers == 0;
}

}  // namespace weft::patch
