#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace weft {

// A line of /proc/PID/maps, code or not. The name points into the text.
struct MappedRange {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t inode = 0;
  std::string_view name;
};

std::vector<MappedRange> ParseMappedRanges(std::string_view maps);

}  // namespace weft
