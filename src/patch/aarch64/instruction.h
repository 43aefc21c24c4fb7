// As much of an A64 instruction as patching needs. All others are copied as they are, so those of
// later extensions need no decoding.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace weft::patch {

inline constexpr uint32_t kWordSize = 4;
inline constexpr uint32_t kLinkRegister = 30;
inline constexpr uint32_t kStackOrZero = 31;
inline constexpr uint32_t kNoOp = 0xd503201f;

enum class ArmFlow : uint8_t {
  kNext,
  kJump,
  kBranch,  // a conditional jump
  kCall,
  kIndirectJump,
  kIndirectCall,
  kReturn,
  kSystemCall,
  kTrap,       // a signal handler may step over it
  kUndefined,  // udf, which zeros are
  kUnusual,    // it cannot be moved, or where it leads is not known
};

// What an instruction that is no branch makes of its own address.
enum class Relative : uint8_t { kNone, kAddress, kPage, kLiteral };

enum class StackMove : uint8_t { kNone, kDown, kUp };

constexpr uint32_t BitsOf(uint32_t word, int lowest, int count) {
  return (word >> lowest) & ((uint32_t{1} << count) - 1);
}

// Zero past the end.
inline uint32_t WordIn(std::string_view bytes, size_t offset = 0) {
  uint32_t word = 0;
  if (offset + sizeof word <= bytes.size()) std::memcpy(&word, &bytes[offset], sizeof word);
  return word;
}

struct ArmInstruction {
  uint64_t address = 0;
  uint64_t target = 0;  // of a direct branch, or of what is relative
  uint32_t word = 0;
  ArmFlow flow{};
  Relative relative{};

  bool Is(uint32_t mask, uint32_t bits) const { return (word & mask) == bits; }
  uint64_t end() const { return address + kWordSize; }
  uint32_t destination() const { return BitsOf(word, 0, 5); }
  uint32_t first_source() const { return BitsOf(word, 5, 5); }
  uint32_t second_source() const { return BitsOf(word, 16, 5); }

  bool IsCall() const { return flow == ArmFlow::kCall || flow == ArmFlow::kIndirectCall; }
  bool IsDirectJump() const { return flow == ArmFlow::kJump || flow == ArmFlow::kBranch; }
  bool FallsThrough() const {
    return flow != ArmFlow::kJump && flow != ArmFlow::kIndirectJump && flow != ArmFlow::kReturn &&
           flow != ArmFlow::kUndefined;
  }

  // bti, which an indirect branch must land on; and paciasp or pacibsp, which a call may.
  bool IsBranchMark() const { return Is(0xffffff3f, 0xd503241f); }
  bool SignsReturnAddress() const { return Is(0xffffffbf, 0xd503233f); }

  bool IsMemoryAccess() const { return Is(0x0a000000, 0x08000000); }
  bool IsExclusiveLoad() const { return IsExclusive() && BitsOf(word, 22, 1) != 0; }
  bool IsExclusiveStore() const { return IsExclusive() && BitsOf(word, 22, 1) == 0; }
  bool IsVectorPrefix() const { return Is(0xfffffc00, 0x0420bc00) || Is(0xff3ee000, 0x04102000); }
  bool IsBlockOperation() const { return Is(0x3b200c00, 0x19000400); }  // cpy and set, in threes

  bool AddsConstant() const { return Is(0xffc00000, 0x91000000); }
  bool AddsRegisters() const { return Is(0xff000000, 0x8b000000); }
  bool MultipliesWide() const { return Is(0xff000000, 0x9b000000); }
  bool CopiesRegister() const { return Is(0xffe0ffe0, 0xaa0003e0); }  // its second source
  bool LoadsWord() const { return Is(0xffc00000, 0xf9400000); }
  uint64_t added_constant() const { return BitsOf(word, 10, 12); }
  uint64_t word_offset() const { return added_constant() * sizeof(uint64_t); }

  // In bytes; zero for a prefetch.
  uint32_t literal_size() const;

  // Of a general register. It may say yes wrongly.
  bool MayWrite(uint32_t number) const;

  // Taking the pointer from another register counts as up.
  StackMove stack_move() const;

  // This conditional jump, over `words` instructions from itself.
  uint32_t WithDistance(uint32_t words) const;

 private:
  // The pairs of narrow registers are casp.
  bool IsExclusive() const { return Is(0x3fa00000, 0x08000000) || Is(0xbfa00000, 0x88200000); }
};

ArmInstruction DecodeWord(uint32_t word, uint64_t address);

}  // namespace weft::patch
