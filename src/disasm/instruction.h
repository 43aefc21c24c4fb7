// What an instruction does to the flow of control, and what in it depends on its address.
#pragma once

#include <cstdint>
#include <string_view>

namespace weft {

enum class Flow : uint8_t {
  kNext,
  kSystemCall,
  kCall,
  kIndirectCall,
  kBranch,     // conditional
  kOddBranch,  // conditional, and with no form that reaches further: loop, jrcxz, xbegin
  kJump,
  kIndirectJump,
  kReturn,
  kTrap,
  kUnusual,  // far transfers, and addresses relative to a 32-bit program counter
};

struct Instruction {
  uint64_t address = 0;
  uint64_t target = 0;    // what its relative field refers to, be it code or data
  uint32_t constant = 0;  // an immediate of 32 bits or more that it moves or pushes
  uint8_t size = 0;
  uint8_t field_offset = 0;  // of the relative field
  uint8_t field_size = 0;    // zero if it has none
  Flow flow = Flow::kNext;
  bool is_filler : 1 = false;       // as is put between functions
  bool is_branch_mark : 1 = false;  // endbr64
  bool takes_address : 1 = false;   // of `target`, without reading there
  bool uses_gs : 1 = false;

  bool operator==(const Instruction&) const = default;

  uint64_t end() const { return address + size; }
  bool IsCall() const { return flow == Flow::kCall || flow == Flow::kIndirectCall; }
  bool IsDirectJump() const { return flow >= Flow::kBranch && flow <= Flow::kJump; }
  bool FallsThrough() const { return flow < Flow::kJump || flow == Flow::kUnusual; }
};

// Decodes the instruction that `code` starts with. False if there is none.
bool Decode(std::string_view code, uint64_t address, Instruction& instruction);

// The same without the shortcut for common instructions, which is tested against this.
bool DecodeInFull(std::string_view code, uint64_t address, Instruction& instruction);

}  // namespace weft
