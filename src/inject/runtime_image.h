#pragma once

#include <cstdint>
#include <string_view>

#include "base/status.h"

namespace weft {

// The runtime's ELF file, which is built into weft, and the offsets of its parts.
struct RuntimeImage {
  // Fails on a CPU that has no runtime.
  static Result<const RuntimeImage*> Get();

  std::string_view bytes;
  uint64_t event_entry = 0;
  uint64_t hook_entry = 0;
  uint64_t value_entry = 0;
  uint64_t rehearse = 0;
  uint64_t eh_frame_hdr = 0;
};

}  // namespace weft
