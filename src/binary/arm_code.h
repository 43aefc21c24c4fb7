// The fields of an AArch64 instruction, for code that reads a few forms and needs no decoder.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.h"
#include "binary/elf_file.h"

namespace weft {

struct ArmWord {
  static constexpr uint64_t kSize = 4;

  // Zero, which is no instruction, where there is no code.
  static ArmWord Of(std::string_view code) { return {ByteCursor(code).Fixed<uint32_t>()}; }
  static ArmWord At(const ElfFile& elf, uint64_t address) {
    return Of(elf.BytesAt(address, kSize));
  }

  bool Is(uint32_t mask, uint32_t value) const { return (bits & mask) == value; }
  uint32_t Field(unsigned first, unsigned count) const {
    return (bits >> first) & ((1U << count) - 1);
  }
  int64_t SignedField(unsigned first, unsigned count) const {
    return static_cast<int32_t>(bits << (32 - first - count)) >> (32 - count);
  }

  unsigned target_register() const { return Field(0, 5); }
  unsigned base_register() const { return Field(5, 5); }

  // The last three are with or without pointer authentication.
  bool IsDirectCall() const { return Is(0xfc000000, 0x94000000); }
  bool IsDirectJump() const { return Is(0xfc000000, 0x14000000); }
  bool IsIndirectCall() const { return Is(0xfefff000, 0xd63f0000); }
  bool IsIndirectJump() const { return Is(0xfefff000, 0xd61f0000); }
  bool IsReturn() const { return Is(0xfffff000, 0xd65f0000); }
  bool IsCall() const { return IsDirectCall() || IsIndirectCall(); }

  // Of a direct call or jump, conditional or not.
  std::optional<uint64_t> BranchTarget(uint64_t address) const {
    if (IsDirectCall() || IsDirectJump()) return address + (SignedField(0, 26) * kSize);
    if (Is(0x7e000000, 0x36000000)) return address + (SignedField(5, 14) * kSize);  // tbz
    if (!Is(0xff000000, 0x54000000) && !Is(0x7e000000, 0x34000000)) return std::nullopt;
    return address + (SignedField(5, 19) * kSize);  // b.cond, cbz
  }

  // The distance that adr gives in bytes, and adrp in pages.
  int64_t AddressDistance() const { return (SignedField(5, 19) * 4) + Field(29, 2); }

  uint32_t bits = 0;
};

// A load or a store at a constant offset.
struct ArmTransfer {
  static constexpr unsigned kNoRegister = 32;

  static std::optional<ArmTransfer> Of(ArmWord word);

  std::array<unsigned, 2> registers = {kNoRegister, kNoRegister};  // if general, and whole
  bool loads = false;
  unsigned base = 0;
  int64_t offset = 0;
  int64_t base_change = 0;
};

inline std::optional<ArmTransfer> ArmTransfer::Of(ArmWord word) {
  constexpr unsigned kPostIndex = 1;
  ArmTransfer transfer{.loads = word.Field(22, 1) != 0, .base = word.base_register()};
  unsigned mode = 0;
  if (word.Is(0x3a000000, 0x28000000)) {  // a pair
    const unsigned width = word.Field(30, 2);
    mode = word.Field(23, 2);
    transfer.offset = word.SignedField(15, 7) * (4 << (word.Field(26, 1) != 0 ? width : width / 2));
    if (word.Is(0xc4000000, 0x80000000))
      transfer.registers = {word.target_register(), word.Field(10, 5)};
  } else {
    if (word.Is(0x3b200000, 0x38000000)) {
      mode = word.Field(10, 2);
      transfer.offset = word.SignedField(12, 9);
    } else if (word.Is(0x3b000000, 0x39000000)) {
      transfer.offset = int64_t{8} * word.Field(10, 12);  // which matters only for eight bytes
    } else {
      return std::nullopt;
    }
    if (word.Is(0xc4800000, 0xc0000000)) transfer.registers[0] = word.target_register();
  }
  if (mode % 2 == 1) transfer.base_change = transfer.offset;
  if (mode == kPostIndex) transfer.offset = 0;
  return transfer;
}

}  // namespace weft
