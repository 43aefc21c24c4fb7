// Durations, sizes and counts as people type and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"

namespace weft {

// "1.5s", "30ms". A unit is required, except for zero.
Result<uint64_t> ParseDuration(std::string_view text);

// "512", "32K", "1.5M": powers of 1024.
Result<uint64_t> ParseSize(std::string_view text);

Result<uint64_t> ParseCount(std::string_view text, uint64_t least, uint64_t most);

std::string FormatDuration(uint64_t ns);
std::string FormatSize(uint64_t bytes);

// "1,234,567".
std::string FormatCount(uint64_t count);

// "1 sample", "2,000 samples".
std::string Plural(uint64_t count, std::string_view noun);

}  // namespace weft
