// What an instruction does to the general registers: enough to follow an address to its origin.
#pragma once

#include <cstdint>
#include <string_view>

namespace weft {

// As the CPU numbers them in instructions, whatever part of the register is meant.
using RegisterNumber = uint8_t;
inline constexpr RegisterNumber kNoRegister = 0xff;

inline constexpr unsigned kFirstVectorBit = 16;

struct MemoryOperand {
  RegisterNumber base = kNoRegister;
  RegisterNumber index = kNoRegister;
  uint64_t displacement = 0;  // the whole address, if that is relative to the instruction
};

struct Operation {
  enum class Kind : uint8_t {
    kOther,
    kCopy,      // of `source`; so is a jump or a call through a register
    kSelect,    // `source`, or else what the destination held
    kLoad,      // of a whole register from `memory`; so is a jump or a call through memory
    kConstant,  // memory.displacement
    kSum,       // of memory.base, memory.index and perhaps more
  };

  Kind kind = Kind::kOther;
  uint32_t written = 0;          // a bit for each register
  uint32_t vectors_written = 0;  // from kFirstVectorBit on
  uint32_t read = 0;             // of both kinds
  RegisterNumber destination = kNoRegister;
  RegisterNumber source = kNoRegister;
  MemoryOperand memory;
};

// Some twenty times slower than Decode. What cannot be decoded is taken to write every register.
Operation DecodeOperation(std::string_view code, uint64_t address);

}  // namespace weft
