#include "disasm/instruction.h"
#include "disasm/operation.h"
#include "expr/cpu.h"

namespace weft {
namespace {

constexpr int kFurthestUse = 32;  // instructions after the call

// As Operation has them.
uint32_t RegistersOf(const Object& result) {
  constexpr unsigned kDwarfRdx = 1;
  constexpr unsigned kDwarfXmm0 = 17;
  uint32_t set = 0;
  for (const Piece& piece : result.pieces) {
    if (!piece.term || piece.term->kind != TermNode::Kind::kRegister) continue;
    const uint64_t number = piece.term->number;
    set |= number >= kDwarfXmm0 ? 1U << (kFirstVectorBit + number - kDwarfXmm0)
                                : 1U << (number == kDwarfRdx ? 2 : 0);
  }
  return set;
}

// Which of `live` the code from here on reads before it overwrites them. A return or a tail call
// passes them on.
uint32_t FindReads(const ElfFile& elf, uint64_t address, uint32_t live, bool caller_returns) {
  constexpr uint32_t kVectorArguments = 3U << kFirstVectorBit;
  uint32_t read = 0;
  Instruction instruction;
  for (int i = 0; i < kFurthestUse && live != 0; ++i) {
    const std::string_view code = elf.BytesAt(address, 15);
    if (!Decode(code, address, instruction)) break;
    if (instruction.flow == Flow::kReturn) return read | (caller_returns ? live : 0);
    const Operation operation = DecodeOperation(code, address);
    // Compilers push %rax just to align the stack.
    if (code.front() != '\x50') read |= operation.read & live;
    live &= ~(operation.written | operation.vectors_written);
    // With %al set for it, a variadic function is being passed the vector registers.
    if (instruction.IsCall() && i > 0 && elf.BytesAt(address - 2, 1) == "\xb0") {
      read |= live & kVectorArguments;
    }
    if (instruction.IsCall() || (!instruction.FallsThrough() && instruction.flow != Flow::kJump))
      break;
    address = instruction.flow == Flow::kJump ? instruction.target : instruction.end();
  }
  return read;
}

}  // namespace

bool CallersTakeResult(ProbedModule& module, const CodePoint& point, const Object& result) {
  const uint64_t entry = EntryOf(point.holder).value_or(0);
  const uint32_t wanted = RegistersOf(result);
  uint32_t read = 0;
  bool is_called = false;
  point.unit->functions().ForEach([&](Dwarf_Die caller, uint64_t start, uint64_t end) {
    const bool returns = FlagOf(caller, DW_AT_external) && TypeOf(caller).kind != Type::Kind::kVoid;
    Instruction call;
    for (uint64_t at = start; at < end && read != wanted; at = call.end()) {
      if (!Decode(module.elf().BytesAt(at, end - at), at, call)) break;
      const bool leaves = call.IsDirectJump() && caller.addr != point.holder.addr;
      if (call.target != entry || (call.flow != Flow::kCall && !leaves)) continue;
      is_called = true;
      if (!leaves) read |= FindReads(module.elf(), call.end(), wanted, returns);
      if (leaves && returns) read = wanted;
    }
  });
  // One that is called only through pointers keeps its signature.
  return !is_called || read == wanted;
}

}  // namespace weft
