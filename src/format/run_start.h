#pragma once

#include <algorithm>
#include <cstdint>

#include "format/reader.h"

namespace weft {

// On the time axis of its file. A run from another boot or machine follows the one before it.
inline uint64_t StartOfRun(const Run& run, const Run& first, uint64_t end_of_previous_ns) {
  const uint64_t own_ns = run.start_monotonic_ns;
  return std::max(end_of_previous_ns, own_ns - std::min(own_ns, first.start_monotonic_ns));
}

}  // namespace weft
