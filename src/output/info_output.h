#pragma once

#include <cstdint>
#include <vector>

#include "format/reader.h"
#include "output/printer.h"

namespace weft {

// `counts` are of events, by KindId. The reader has been read to its end.
void PrintInfo(Printer& out, const Reader& reader, const std::vector<uint64_t>& counts);
void WriteInfoJson(Printer& out, const Reader& reader, const std::vector<uint64_t>& counts);

}  // namespace weft
