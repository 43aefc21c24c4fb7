#include "binary/register_names.h"

#include <array>

#include "base/text.h"

namespace weft {
namespace {

std::optional<RegisterPart> NumberedRegister(std::string_view digits, uint8_t first, uint8_t count,
                                             uint8_t size) {
  const std::optional<uint8_t> index = ParseInteger<uint8_t>(digits);
  if (!index || *index >= count) return std::nullopt;
  return RegisterPart{static_cast<uint8_t>(first + *index), size};
}

}  // namespace

std::optional<RegisterPart> FindX86Register(std::string_view name) {
  // In DWARF's order, with 8, 4, 2 and 1 bytes, and then the second byte.
  static constexpr std::array<std::array<std::string_view, 5>, 16> kNames = {{
      {"rax", "eax", "ax", "al", "ah"},
      {"rdx", "edx", "dx", "dl", "dh"},
      {"rcx", "ecx", "cx", "cl", "ch"},
      {"rbx", "ebx", "bx", "bl", "bh"},
      {"rsi", "esi", "si", "sil"},
      {"rdi", "edi", "di", "dil"},
      {"rbp", "ebp", "bp", "bpl"},
      {"rsp", "esp", "sp", "spl"},
      {"r8", "r8d", "r8w", "r8b"},
      {"r9", "r9d", "r9w", "r9b"},
      {"r10", "r10d", "r10w", "r10b"},
      {"r11", "r11d", "r11w", "r11b"},
      {"r12", "r12d", "r12w", "r12b"},
      {"r13", "r13d", "r13w", "r13b"},
      {"r14", "r14d", "r14w", "r14b"},
      {"r15", "r15d", "r15w", "r15b"},
  }};
  constexpr uint8_t kXmm0 = 17;
  if (name.empty()) return std::nullopt;
  if (name.starts_with("xmm")) return NumberedRegister(name.substr(3), kXmm0, 16, 16);
  for (size_t i = 0; i < kNames.size(); ++i) {
    const auto number = static_cast<uint8_t>(i);
    for (size_t width = 0; width < 4; ++width) {
      if (name == kNames[i][width]) return RegisterPart{number, static_cast<uint8_t>(8 >> width)};
    }
    if (name == kNames[i][4]) return RegisterPart{number, 1, 1};
  }
  return std::nullopt;
}

std::optional<RegisterPart> FindArmRegister(std::string_view name) {
  constexpr uint8_t kStackPointer = 31;
  constexpr uint8_t kV0 = 64;
  if (name == "sp") return RegisterPart{kStackPointer};
  if (name.starts_with('x')) return NumberedRegister(name.substr(1), 0, 31, 8);
  if (name.starts_with('w')) return NumberedRegister(name.substr(1), 0, 31, 4);
  if (name.starts_with('v')) return NumberedRegister(name.substr(1), kV0, 32, 16);
  return std::nullopt;
}

}  // namespace weft
