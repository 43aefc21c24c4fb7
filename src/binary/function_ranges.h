#pragma once

#include <cstdint>
#include <vector>

#include "binary/elf_file.h"

namespace weft {

struct FunctionRange {
  uint64_t start = 0;
  uint64_t end = 0;
};

// The bounds of functions according to .eh_frame, which stripping leaves in place. Sorted.
std::vector<FunctionRange> ReadFunctionRanges(const ElfFile& elf);

// The last range that starts at or before the address; it may end before it too.
const FunctionRange* RangeAtOrBefore(const std::vector<FunctionRange>& ranges, uint64_t address);

}  // namespace weft
