#pragma once

#include <array>
#include <cstdint>

#include "unwind/registers.h"

namespace weft {

// How to step from one instruction to its caller, small enough to share a cache line.
struct Rule {
  enum class Kind : uint8_t {
    kSimple,        // the fields below say it all
    kGeneral,       // needs the whole CFI row, whose index is `cfa_offset`
    kSignalFrame,   // likewise, and the caller was interrupted, not calling
    kRoot,          // there is no caller
    kPlantedRoot,   // nor did this function call: makecontext put its address on the stack
    kFrameChain,    // no CFI, but the function has set up a frame pointer
    kAssumedChain,  // no CFI, and not even the function's start is known
    kUnknown,       // no CFI, and the function is known to keep no frame pointer
    kUnreadable,    // the file is gone, or has changed
  };

  // A return address `return_offset` bytes from the canonical frame address (CFA).
  static constexpr Rule FromStackPointer(int32_t cfa_offset, int16_t return_offset) {
    return {.kind = Kind::kSimple,
            .cfa_register = kStackPointer,
            .cfa_offset = cfa_offset,
            .return_offset = return_offset};
  }

  Kind kind = Kind::kUnknown;
  uint8_t cfa_register = 0;
  uint16_t saved = 0;  // which of kCalleeSaved are on the stack
  int32_t cfa_offset = 0;
  int16_t return_offset = 0;  // zero: the return address is still in its register
  std::array<int16_t, kCalleeSaved.size()> saved_offsets{};
};

}  // namespace weft
