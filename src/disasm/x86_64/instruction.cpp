#include "disasm/instruction.h"

#include <Zydis/Zydis.h>

#include <cstring>

#include "disasm/x86_64/encoding.h"

namespace weft {
namespace {

ZydisDecoder MakeMinimalDecoder() {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  return decoder;
}

uint16_t OpcodeOf(const ZydisDecodedInstruction& decoded) {
  if (decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY) return Encoding::kOtherMap;
  if (decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT) return decoded.opcode;
  return decoded.opcode_map == ZYDIS_OPCODE_MAP_0F ? Encoding::kEscaped + decoded.opcode
                                                   : Encoding::kOtherMap;
}

bool ReadAnyForm(std::string_view code, Encoding& encoding) {
  static const ZydisDecoder decoder = MakeMinimalDecoder();
  ZydisDecodedInstruction decoded;
  if (code.empty() || !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(),
                                                                  code.size(), &decoded))) {
    return false;
  }
  const ZydisDecodedInstructionRaw& raw = decoded.raw;
  encoding = {.opcode = OpcodeOf(decoded),
              .size = decoded.length,
              .immediate_size = static_cast<uint8_t>(raw.imm[0].size / 8)};
  if ((decoded.attributes & ZYDIS_ATTRIB_HAS_REX) != 0) encoding.rex = code[raw.rex.offset];
  if ((decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM) != 0) {
    encoding.modrm = code[raw.modrm.offset];
    if ((encoding.modrm & 0xc7) == 0x05 && raw.disp.size == 32) {
      encoding.rip_offset = raw.disp.offset;
    }
  }
  for (int i = 0; i < raw.prefix_count; ++i) {
    encoding.repeat |= raw.prefixes[i].value == 0xf3;
    encoding.gs |= raw.prefixes[i].value == 0x65;
    encoding.short_address |= raw.prefixes[i].value == 0x67;
  }
  return true;
}

constexpr std::array<Flow, Encoding::kOtherMap + 1> MakeFlows() {
  std::array<Flow, Encoding::kOtherMap + 1> flows{};
  for (int condition = 0; condition < 16; ++condition) {
    flows[0x70 + condition] = flows[0x180 + condition] = Flow::kBranch;
  }
  flows[0xe0] = flows[0xe1] = flows[0xe2] = flows[0xe3] = Flow::kOddBranch;
  flows[0xe8] = Flow::kCall;
  flows[0xe9] = flows[0xeb] = Flow::kJump;
  flows[0xc2] = flows[0xc3] = Flow::kReturn;
  flows[0xca] = flows[0xcb] = flows[0xcf] = Flow::kUnusual;
  flows[0xf4] = flows[0x10b] = flows[0x1b9] = flows[0x1ff] = Flow::kTrap;
  flows[0x105] = Flow::kSystemCall;
  return flows;
}

Flow FlowOf(const Encoding& encoding) {
  static constexpr auto kFlows = MakeFlows();
  static constexpr std::array kVariantsOfFf = {
      Flow::kNext,         Flow::kNext,    Flow::kIndirectCall, Flow::kUnusual,
      Flow::kIndirectJump, Flow::kUnusual, Flow::kNext,         Flow::kNext};
  if (encoding.short_address && encoding.rip_offset != 0) return Flow::kUnusual;
  if (encoding.opcode == 0xff) return kVariantsOfFf[(encoding.modrm >> 3) & 7];
  if (encoding.opcode == 0xc7 && encoding.modrm == 0xf8) return Flow::kOddBranch;
  return kFlows[encoding.opcode];
}

int32_t SignedAt(const char* field, uint8_t size) {
  if (size == 1) return static_cast<int8_t>(*field);  // NOLINT(*-signed-char-misuse,cert-str34-c)
  int32_t value = 0;
  std::memcpy(&value, field, size == 2 ? 2 : sizeof value);
  return size == 2 ? static_cast<int16_t>(value) : value;
}

void Interpret(const Encoding& encoding, const char* code, uint64_t address, Instruction& out) {
  const uint16_t opcode = encoding.opcode;
  const uint8_t immediate_offset = encoding.size - encoding.immediate_size;
  out = {.address = address, .size = encoding.size, .flow = FlowOf(encoding)};
  if (out.IsDirectJump() || out.flow == Flow::kCall) {
    out.field_offset = immediate_offset;
    out.field_size = encoding.immediate_size;
  } else if (encoding.rip_offset != 0) {
    out.field_offset = encoding.rip_offset;
    out.field_size = 4;
    out.takes_address = opcode == 0x8d;
  }
  if (out.field_size != 0) {
    out.target = out.end() + SignedAt(code + out.field_offset, out.field_size);
  }
  if (encoding.immediate_size >= 4 && (opcode == 0x68 || opcode == 0xc7 || (opcode & ~7) == 0xb8)) {
    out.constant = SignedAt(code + immediate_offset, 4);
  }
  out.is_filler = opcode == 0xcc || opcode == 0x11f ||
                  (opcode == 0x90 && !encoding.repeat && (encoding.rex & 1) == 0);
  out.is_branch_mark = encoding.repeat && opcode == 0x11e && encoding.modrm == 0xfa;
  const bool writes_gs_base = encoding.repeat && opcode == 0x1ae && (encoding.modrm & 0xf8) == 0xd8;
  out.uses_gs = encoding.gs || writes_gs_base;
}

}  // namespace

[[gnu::flatten]] bool Decode(std::string_view code, uint64_t address, Instruction& instruction) {
  Encoding encoding;
  if (!ReadCommonForm(code, encoding)) return DecodeInFull(code, address, instruction);
  Interpret(encoding, code.data(), address, instruction);
  return true;
}

[[gnu::noinline]] bool DecodeInFull(std::string_view code, uint64_t address,
                                    Instruction& instruction) {
  Encoding encoding;
  if (!ReadAnyForm(code, encoding)) return false;
  Interpret(encoding, code.data(), address, instruction);
  return true;
}

}  // namespace weft
