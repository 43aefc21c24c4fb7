// The two ELF notes that describe a marker, as they were written. See docs/markers.md.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace weft {

struct UsdtNote {
  uint64_t address = 0;
  uint64_t base = 0;  // where the linker put .stapsdt.base
  uint64_t semaphore = 0;
  std::string_view provider;
  std::string_view name;
  std::string_view arguments;
};

struct WeftNote {
  uint64_t address = 0;  // as in its USDT note
  uint64_t format = 0;   // these two are addresses of strings
  uint64_t file = 0;
  uint32_t line = 0;
  uint8_t role = 0;
  std::string_view kinds;  // a letter for each argument
};

// Each takes the contents of its section, and skips notes that are cut short or of another version.
std::vector<UsdtNote> ParseUsdtNotes(std::string_view section);
std::vector<WeftNote> ParseWeftNotes(std::string_view section);

}  // namespace weft
