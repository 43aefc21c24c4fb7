// Registers as assemblers spell them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace weft {

struct RegisterPart {
  uint8_t number = 0;  // DWARF's
  uint8_t size = 8;
  uint8_t skipped_bytes = 0;
};

// Without the %.
std::optional<RegisterPart> FindX86Register(std::string_view name);
std::optional<RegisterPart> FindArmRegister(std::string_view name);

}  // namespace weft
