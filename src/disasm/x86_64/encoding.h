// The fields of an x86-64 instruction, before any meaning is given to them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace weft {

struct Encoding {
  static constexpr uint16_t kEscaped = 0x100;  // added to an opcode that follows 0f
  static constexpr uint16_t kOtherMap = 0x200;

  uint16_t opcode = 0;
  uint8_t size = 0;
  uint8_t rex = 0;
  uint8_t modrm = 0;
  uint8_t rip_offset = 0;  // of a displacement from the next instruction; zero if there is none
  uint8_t immediate_size = 0;
  bool repeat = false;  // f3
  bool gs = false;
  bool short_address = false;
};

namespace common_forms {

// An opcode's form is the size of its immediate, plus these.
inline constexpr uint8_t kKnown = 0x80;
inline constexpr uint8_t kModrm = 0x40;
inline constexpr uint8_t kPrefix = 0x20;
inline constexpr uint8_t kImmediateMask = 0x0f;

constexpr std::array<uint8_t, 0x200> MakeTable() {
  std::array<uint8_t, 0x200> forms{};
  const auto set = [&](int first, int last, int form) {
    for (int opcode = first; opcode <= last; ++opcode) forms[opcode] = kKnown | form;
  };
  for (int arithmetic = 0; arithmetic < 0x40; arithmetic += 8) {
    set(arithmetic, arithmetic + 3, kModrm);
    set(arithmetic + 4, arithmetic + 4, 1);
    set(arithmetic + 5, arithmetic + 5, 4);
  }
  for (const int opcode : {0x98, 0x99, 0x90, 0xc3, 0xc9, 0xcc, 0x105, 0x10b})
    set(opcode, opcode, 0);
  for (const int opcode : {0x6a, 0xa8, 0xeb}) set(opcode, opcode, 1);
  for (const int opcode : {0x68, 0xa9, 0xe8, 0xe9}) set(opcode, opcode, 4);
  for (const int opcode :
       {0x63,  0x8d,  0xf6,  0xf7,  0xff,  0x110, 0x111, 0x11e, 0x11f, 0x128, 0x129, 0x157,
        0x16c, 0x16e, 0x16f, 0x17e, 0x17f, 0x1af, 0x1b6, 0x1b7, 0x1be, 0x1bf, 0x1d6, 0x1ef}) {
    set(opcode, opcode, kModrm);
  }
  for (const int opcode : {0x6b, 0x80, 0x83, 0xc0, 0xc1, 0xc6}) set(opcode, opcode, kModrm | 1);
  for (const int opcode : {0x69, 0x81, 0xc7}) set(opcode, opcode, kModrm | 4);
  set(0x50, 0x5f, 0);         // push, pop
  set(0x70, 0x7f, 1);         // jcc
  set(0x84, 0x8b, kModrm);    // test, xchg, mov
  set(0xb0, 0xb7, 1);         // mov
  set(0xb8, 0xbf, 4);         // mov
  set(0xd0, 0xd3, kModrm);    // shifts
  set(0x140, 0x14f, kModrm);  // cmovcc
  set(0x180, 0x18f, 4);       // jcc
  set(0x190, 0x19f, kModrm);  // setcc
  for (const int prefix : {0x2e, 0x3e, 0x64, 0x66, 0xf2, 0xf3}) forms[prefix] = kPrefix;
  return forms;
}

inline constexpr std::array<uint8_t, 0x200> kTable = MakeTable();

// Returns the offset that follows the operand.
inline uint8_t ReadModrm(const uint8_t* code, uint8_t at, Encoding& encoding) {
  encoding.modrm = code[at++];
  const int mod = encoding.modrm >> 6;
  int base = encoding.modrm & 7;
  if (mod == 3) return at;
  if (mod == 0 && base == 5) encoding.rip_offset = at;
  if (base == 4) base = code[at++] & 7;
  if (mod == 1) return at + 1;
  return mod == 2 || base == 5 ? at + 4 : at;
}

// Whether the ModRM byte picks an instruction that is rare or invalid.
inline bool IsRareVariant(const Encoding& encoding) {
  const int variant = (encoding.modrm >> 3) & 7;
  switch (encoding.opcode) {
    case 0x8d: return encoding.modrm >= 0xc0;
    case 0xc6:
    case 0xc7: return variant != 0;
    case 0xff: return variant == 3 || variant == 5 || variant == 7;
    default: return false;
  }
}

inline uint8_t ImmediateSize(const Encoding& encoding, bool short_operand) {
  const bool wide = (encoding.rex & 8) != 0;
  uint8_t size = kTable[encoding.opcode] & kImmediateMask;
  if ((encoding.opcode | 1) == 0xf7 && (encoding.modrm & 0x30) == 0) {
    size = encoding.opcode == 0xf6 ? 1 : 4;  // test
  }
  if (size != 4) return size;
  if (wide) return (encoding.opcode & ~7) == 0xb8 ? 8 : 4;
  return short_operand ? 2 : 4;
}

}  // namespace common_forms

// Reads the few forms that make up nearly all compiled code, several times faster than Zydis.
// False for any other.
inline bool ReadCommonForm(std::string_view bytes, Encoding& encoding) {
  namespace forms = common_forms;
  constexpr size_t kLongest = 15;
  constexpr uint8_t kMostPrefixes = 3;
  if (bytes.size() < kLongest) return false;
  const auto* code = reinterpret_cast<const uint8_t*>(bytes.data());
  uint8_t at = 0;
  bool short_operand = false;
  for (; at < kMostPrefixes && forms::kTable[code[at]] == forms::kPrefix; ++at) {
    short_operand |= code[at] == 0x66;
    encoding.repeat |= code[at] == 0xf3;
  }
  if ((code[at] & 0xf0) == 0x40) encoding.rex = code[at++];
  encoding.opcode = code[at++];
  if (encoding.opcode == 0x0f) encoding.opcode = Encoding::kEscaped + code[at++];
  const uint8_t form = forms::kTable[encoding.opcode];
  if ((form & forms::kKnown) == 0) return false;
  if ((form & forms::kModrm) != 0) {
    at = forms::ReadModrm(code, at, encoding);
    if (forms::IsRareVariant(encoding)) return false;
  } else if (short_operand && encoding.opcode >= 0xe8) {
    return false;  // a branch ignores that prefix
  }
  encoding.immediate_size = forms::ImmediateSize(encoding, short_operand);
  encoding.size = at + encoding.immediate_size;
  return encoding.size <= kLongest;
}

}  // namespace weft
