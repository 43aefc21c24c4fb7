#include "disasm/operation.h"

#include <Zydis/Zydis.h>

#include <array>

namespace weft {
namespace {

using Kind = Operation::Kind;

ZydisDecoder MakeFullDecoder() {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  return decoder;
}

RegisterNumber NumberOf(ZydisRegister name) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? whole - ZYDIS_REGISTER_RAX
                                                                    : kNoRegister;
}

RegisterNumber NumberOf(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? NumberOf(operand.reg.value) : kNoRegister;
}

MemoryOperand MemoryOf(const ZydisDecodedOperand& operand, uint64_t next_address) {
  return {.base = NumberOf(operand.mem.base),
          .index = NumberOf(operand.mem.index),
          .displacement =
              operand.mem.disp.value + (operand.mem.base == ZYDIS_REGISTER_RIP ? next_address : 0)};
}

void DescribeMove(const ZydisDecodedOperand& from, uint64_t next_address, Operation& operation) {
  if (from.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    operation.kind = Kind::kConstant;
    operation.memory.displacement = from.imm.value.u;
  } else if (from.type == ZYDIS_OPERAND_TYPE_MEMORY && from.size == 64) {
    operation.kind = Kind::kLoad;
    operation.memory = MemoryOf(from, next_address);
  } else if (NumberOf(from) != kNoRegister) {
    operation.kind = Kind::kCopy;
    operation.source = NumberOf(from);
  }
}

// For an instruction that sets all of the register `operation.destination`.
void DescribeResult(const ZydisDecodedInstruction& decoded, const ZydisDecodedOperand& from,
                    uint64_t next_address, Operation& operation) {
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSXD: DescribeMove(from, next_address, operation); break;
    case ZYDIS_MNEMONIC_LEA:
      operation.memory = MemoryOf(from, next_address);
      operation.kind = operation.memory.base == kNoRegister && operation.memory.index == kNoRegister
                           ? Kind::kConstant
                           : Kind::kSum;
      break;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
      operation.kind = Kind::kSum;
      operation.memory = {.base = operation.destination, .index = NumberOf(from)};
      break;
    case ZYDIS_MNEMONIC_XOR:
      if (NumberOf(from) == operation.destination) operation.kind = Kind::kConstant;
      break;
    default:
      if (decoded.meta.category == ZYDIS_CATEGORY_CMOV && NumberOf(from) != kNoRegister) {
        operation.kind = Kind::kSelect;
        operation.source = NumberOf(from);
      }
  }
}

uint32_t BitOf(ZydisRegister name) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM15) {
    return 1U << (kFirstVectorBit + whole - ZYDIS_REGISTER_ZMM0);
  }
  return NumberOf(name) != kNoRegister ? 1U << NumberOf(name) : 0;
}

void NoteUses(const ZydisDecodedInstruction& decoded, const ZydisDecodedOperand* operands,
              Operation& operation) {
  const bool is_xor =
      decoded.mnemonic == ZYDIS_MNEMONIC_XOR || decoded.mnemonic == ZYDIS_MNEMONIC_PXOR ||
      decoded.mnemonic == ZYDIS_MNEMONIC_XORPS || decoded.mnemonic == ZYDIS_MNEMONIC_XORPD;
  const bool clears = is_xor && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                      operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                      operands[0].reg.value == operands[1].reg.value;
  for (int i = 0; i < decoded.operand_count && decoded.mnemonic != ZYDIS_MNEMONIC_NOP; ++i) {
    const ZydisDecodedOperand& operand = operands[i];
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY)
      operation.read |= BitOf(operand.mem.base) | BitOf(operand.mem.index);
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) continue;
    const uint32_t bit = BitOf(operand.reg.value);
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0 && !clears) operation.read |= bit;
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) {
      operation.vectors_written |= bit >> kFirstVectorBit << kFirstVectorBit;
    }
  }
}

}  // namespace

Operation DecodeOperation(std::string_view code, uint64_t address) {
  static const ZydisDecoder decoder = MakeFullDecoder();
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  if (code.empty() || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(),
                                                           &decoded, operands.data()))) {
    return {.written = ~0U};
  }
  Operation operation;
  for (int i = 0; i < decoded.operand_count; ++i) {
    const RegisterNumber number = NumberOf(operands[i]);
    if (number != kNoRegister && (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) {
      operation.written |= 1U << number;
    }
  }
  NoteUses(decoded, operands.data(), operation);
  const uint64_t next_address = address + decoded.length;
  if (decoded.mnemonic == ZYDIS_MNEMONIC_JMP || decoded.mnemonic == ZYDIS_MNEMONIC_CALL) {
    DescribeMove(operands[0], next_address, operation);
  } else if (decoded.operand_count_visible == 2 && NumberOf(operands[0]) != kNoRegister &&
             operands[0].size >= 32) {
    operation.destination = NumberOf(operands[0]);
    DescribeResult(decoded, operands[1], next_address, operation);
  }
  return operation;
}

}  // namespace weft
