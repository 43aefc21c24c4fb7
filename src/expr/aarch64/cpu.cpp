// Probes are refused on this CPU before any value is sought, but weft list vars reads its files.
#include "expr/cpu.h"

#include <algorithm>

namespace weft {

const CpuFacts kCpu = {.stack_pointer = 31,
                       .frame_pointer = 29,
                       .general_registers = 32,
                       .frame_columns = 32,
                       .red_zone = 0,
                       .cfa_at_entry = 0,
                       .frame_record_offset = -16};

bool IsVectorRegister(uint64_t number) { return number >= 64 && number < 96; }

std::optional<Object> NamedRegister(std::string_view /*name*/) { return std::nullopt; }
std::optional<Object> ArgumentRegister(unsigned /*number*/) { return std::nullopt; }
std::string_view KernelRegisterName(uint64_t /*number*/) { return ""; }

bool SuitsUprobe(std::string_view /*code*/) { return false; }

int64_t OffsetOfThreadData(const GElf_Phdr& segment) {
  return static_cast<int64_t>(std::max<uint64_t>(16, segment.p_align));
}

std::vector<Object> PlaceParameters(const std::vector<Type>& /*parameters*/, const Type& /*result*/,
                                    DebugInfo& /*debug*/) {
  return {};
}

bool MayHoldArgument(uint64_t /*register_number*/) { return false; }

Object PlaceResult(const Type& result, DebugInfo& /*debug*/) {
  return Object::Missing(result, "cannot be read on this CPU");
}

bool CallersTakeResult(ProbedModule& /*module*/, const CodePoint& /*point*/,
                       const Object& /*result*/) {
  return false;
}

}  // namespace weft
