// Where a function's frame is at each address, in just enough detail to compare two addresses.
#pragma once

#include <cstdint>
#include <vector>

#include "binary/eh_frame.h"

namespace weft {

struct FrameShape {
  static constexpr uint32_t kByExpression = UINT32_MAX;

  int64_t cfa_offset = 0;  // with kByExpression, a hash of that
  uint32_t cfa_register = kByExpression;
  int32_t return_offset = 0;  // from the CFA; zero unless the return address is saved in that way
  uint64_t saved_registers = 0;  // a hash of all their rules

  bool operator==(const FrameShape&) const = default;
};

struct FrameRow {
  uint64_t address = 0;  // it holds from here to the next row
  FrameShape shape;
};

// Appends the entry's rows that start at or before `last_address`. False if they are damaged.
bool ReadFrameRows(const EhFrame& frame, const FrameEntry& entry, uint64_t last_address,
                   std::vector<FrameRow>& rows);

}  // namespace weft
