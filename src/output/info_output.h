#pragma once

#include <cstdint>
#include <vector>

#include "analysis/marker_sums.h"
#include "format/reader.h"
#include "output/printer.h"

namespace weft {

struct EventCounts {
  std::vector<uint64_t> by_kind;
  PauseSums pauses;
};

// The reader has been read to its end.
void PrintInfo(Printer& out, const Reader& reader, const EventCounts& counts);
void WriteInfoJson(Printer& out, const Reader& reader, const EventCounts& counts);

}  // namespace weft
