#pragma once

#include <cstdint>

namespace weft {

// Where a value is at one instruction. Registers have their DWARF numbers.
struct Operand {
  enum class Kind : uint8_t { kConstant, kRegister, kMemory, kAddress /* of that memory */ };
  static constexpr uint8_t kNoRegister = 0xff;

  Kind kind = Kind::kConstant;
  uint8_t size = 8;            // in bytes: 1, 2, 4 or 8
  uint8_t base = kNoRegister;  // or the register that holds the value, which may be a vector one
  uint8_t index = kNoRegister;
  uint8_t scale = 1;
  uint8_t skipped_bytes = 0;  // of the register, as for %ah
  bool in_module = false;     // `number` is an address in the module's file, and so is to be biased
  int64_t number = 0;         // the constant, or the displacement

  bool operator==(const Operand&) const = default;
};

}  // namespace weft
