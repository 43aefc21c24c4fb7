#include "patch/aarch64/instruction.h"

#include "patch/planner.h"

namespace weft::patch {
namespace {

constexpr uint32_t kLastScratchRegister = 18;

int64_t SignedBitsOf(uint32_t word, int lowest, int count) {
  return static_cast<int32_t>(word << (32 - lowest - count)) >> (32 - count);
}

// The width of a conditional jump's distance, which starts at bit 5; zero for anything else.
int ConditionalDistanceBits(const ArmInstruction& one) {
  if (one.Is(0xff000000, 0x54000000) || one.Is(0x7e000000, 0x34000000)) return 19;  // b.cond, cbz
  if (one.Is(0x7e000000, 0x36000000)) return 14;                                    // tbz
  return one.Is(0x7e000000, 0x74000000) ? 9 : 0;  // compare and branch
}

// With their forms that authenticate the pointer.
ArmFlow FlowThroughRegister(uint32_t word) {
  switch (BitsOf(word, 21, 4)) {
    case 0:
    case 8: return ArmFlow::kIndirectJump;
    case 1:
    case 9: return ArmFlow::kIndirectCall;
    case 2: return ArmFlow::kReturn;
    default: return ArmFlow::kUnusual;
  }
}

void DecodeControl(ArmInstruction& one) {
  constexpr uint32_t kSignWithOwnAddress = 0xd50324ff;  // pacm
  if (one.Is(0x7c000000, 0x14000000)) {
    one.flow = BitsOf(one.word, 31, 1) != 0 ? ArmFlow::kCall : ArmFlow::kJump;
    one.target = one.address + (SignedBitsOf(one.word, 0, 26) * kWordSize);
  } else if (const int bits = ConditionalDistanceBits(one); bits != 0) {
    one.flow = ArmFlow::kBranch;
    one.target = one.address + (SignedBitsOf(one.word, 5, bits) * kWordSize);
  } else if (one.Is(0xfe1f0000, 0xd61f0000)) {
    one.flow = FlowThroughRegister(one.word);
  } else if (one.Is(0xff000000, 0xd4000000)) {
    one.flow = one.Is(0xffe0001f, 0xd4000001) ? ArmFlow::kSystemCall : ArmFlow::kTrap;
  } else if (!one.Is(0xff000000, 0xd5000000) || one.word == kSignWithOwnAddress) {
    one.flow = ArmFlow::kUnusual;
  }
}

bool IsPair(const ArmInstruction& one) { return one.Is(0x3a000000, 0x28000000); }
bool IsSingle(const ArmInstruction& one) { return one.Is(0x3a000000, 0x38000000); }

bool MovesBase(const ArmInstruction& one) {
  return one.Is(0x3a800000, 0x28800000) || one.Is(0x3b200400, 0x38000400);
}

bool AccessMayWrite(const ArmInstruction& one, uint32_t number) {
  const bool is_first = one.destination() == number;
  const bool is_second = BitsOf(one.word, 10, 5) == number;
  const bool is_base = one.first_source() == number;
  if (one.relative == Relative::kLiteral) return is_first;
  if (!IsPair(one) && !IsSingle(one)) {
    return is_first || is_second || is_base || one.second_source() == number;
  }
  if (is_base && MovesBase(one)) return true;
  if (BitsOf(one.word, 26, 1) != 0) return false;  // of vectors
  if (IsPair(one)) return BitsOf(one.word, 22, 1) != 0 && (is_first || is_second);
  const bool is_atomic = one.Is(0x01200800, 0x00200000);
  return is_first && (BitsOf(one.word, 22, 2) != 0 || is_atomic);
}

}  // namespace

ArmInstruction DecodeWord(uint32_t word, uint64_t address) {
  ArmInstruction one{.address = address, .word = word};
  if (one.Is(0x1c000000, 0x14000000)) {
    DecodeControl(one);
  } else if (one.Is(0x1f000000, 0x10000000)) {
    const int64_t distance = (SignedBitsOf(word, 5, 19) * 4) + BitsOf(word, 29, 2);
    const bool in_pages = BitsOf(word, 31, 1) != 0;
    one.relative = in_pages ? Relative::kPage : Relative::kAddress;
    one.target = in_pages ? ((address >> 12) + distance) << 12 : address + distance;
  } else if (one.Is(0x3b000000, 0x18000000)) {
    one.relative = Relative::kLiteral;
    one.target = address + (SignedBitsOf(word, 5, 19) * kWordSize);
  } else if (one.Is(0xffff0000, 0)) {
    one.flow = ArmFlow::kUndefined;
  } else if (one.Is(0xfffffbff, 0xdac1a3fe)) {  // paciasppc signs with its own address
    one.flow = ArmFlow::kUnusual;
  }
  return one;
}

uint32_t ArmInstruction::literal_size() const {
  const uint32_t kind = BitsOf(word, 30, 2);
  if (kind == 3) return 0;
  return kind == 2 && BitsOf(word, 26, 1) == 0 ? 4 : 4 << kind;  // the first is ldrsw
}

bool ArmInstruction::MayWrite(uint32_t number) const {
  if (IsCall()) return number <= kLastScratchRegister || number == kLinkRegister;
  if (flow == ArmFlow::kSystemCall) return number == 0;
  if (flow != ArmFlow::kNext || Is(0xffe00000, 0xd5000000)) return false;  // the latter are hints
  return IsMemoryAccess() ? AccessMayWrite(*this, number) : destination() == number;
}

StackMove ArmInstruction::stack_move() const {
  const auto down_if = [&](int bit) {
    return BitsOf(word, bit, 1) != 0 ? StackMove::kDown : StackMove::kUp;
  };
  const bool from_itself = first_source() == kStackOrZero;
  if (Is(0xbf80001f, 0x9100001f) || Is(0xbfe0001f, 0x8b20001f)) {  // add, sub
    return from_itself ? down_if(30) : StackMove::kUp;
  }
  if (Is(0xff80001f, 0x9200001f)) return StackMove::kDown;  // and
  if (Is(0xffa0f01f, 0x0420501f)) return down_if(10);       // addvl
  if (from_itself && MovesBase(*this)) return down_if(IsPair(*this) ? 21 : 20);
  return StackMove::kNone;
}

uint32_t ArmInstruction::WithDistance(uint32_t words) const {
  const uint32_t field = ((uint32_t{1} << ConditionalDistanceBits(*this)) - 1) << 5;
  return (word & ~field) | (words << 5);
}

}  // namespace weft::patch

namespace weft {

std::optional<uint64_t> Planner::InstructionAt(const ElfFile& /*elf*/, uint64_t /*from*/,
                                               uint64_t address) {
  return address - (address % patch::kWordSize);
}

}  // namespace weft
