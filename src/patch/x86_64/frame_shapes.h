#pragma once

#include <cstdint>
#include <string_view>

#include "binary/frame_rows.h"

namespace weft::patch {

// Whether the return address is on top of the stack, as it is when a function starts and ends.
inline bool IsFrameless(const FrameShape& shape) {
  constexpr uint32_t kDwarfRsp = 7;
  return shape.cfa_register == kDwarfRsp && shape.cfa_offset == 8 && shape.return_offset == -8;
}

// As it is not in a thread's first function, or in a signal's trampoline.
inline bool HasOrdinaryCaller(const FrameShape& shape) { return shape.return_offset == -8; }

// Compilers describe a function's start as it is.
inline constexpr bool kEntriesMayBeginLate = false;
bool MayPrecedeUnwindEntry(std::string_view code);  // so this is never called
inline FrameShape ShapeAtStart(FrameShape stated, std::string_view /*code*/) { return stated; }

}  // namespace weft::patch
