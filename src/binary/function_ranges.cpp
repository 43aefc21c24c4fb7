#include "binary/function_ranges.h"

#include <algorithm>

#include "binary/eh_frame.h"

namespace weft {

std::vector<FunctionRange> ReadFunctionRanges(const ElfFile& elf) {
  const EhFrame frame = ReadEhFrame(elf);
  std::vector<FunctionRange> ranges;
  ranges.reserve(frame.entries.size());
  for (const FrameEntry& entry : frame.entries) ranges.push_back({entry.start, entry.end});
  std::ranges::sort(ranges, {}, &FunctionRange::start);
  return ranges;
}

const FunctionRange* RangeAtOrBefore(const std::vector<FunctionRange>& ranges, uint64_t address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, &FunctionRange::start);
  return after == ranges.begin() ? nullptr : &after[-1];
}

}  // namespace weft
