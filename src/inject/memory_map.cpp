#include "inject/memory_map.h"

#include "base/text.h"

namespace weft {

std::vector<MappedRange> ParseMappedRanges(std::string_view maps) {
  std::vector<MappedRange> ranges;
  for (std::string_view line : Split(maps, '\n')) {
    const std::string_view range = TakeWord(line);
    const auto start = ParseInteger<uint64_t>(range.substr(0, range.find('-')), 16);
    const auto end = ParseInteger<uint64_t>(range.substr(range.find('-') + 1), 16);
    if (!start || !end) continue;
    for (int skipped = 0; skipped < 3; ++skipped) TakeWord(line);
    const uint64_t inode = ParseInteger<uint64_t>(TakeWord(line)).value_or(0);
    ranges.push_back({*start, *end, inode, Trim(line)});
  }
  return ranges;
}

}  // namespace weft
