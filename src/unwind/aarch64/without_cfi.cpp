#include "unwind/without_cfi.h"

#include "base/bytes.h"

namespace weft {

const Rule kEntryRule = Rule::FromStackPointer(0, 0);

Rule RuleWithoutCfi(const ElfFile& elf, uint64_t address, std::optional<uint64_t> function_start) {
  const ElfSection* section = elf.CodeSectionAt(address);
  if (address == function_start || (section != nullptr && section->IsPlt())) return kEntryRule;
  return {.kind = Rule::Kind::kFrameChain};
}

std::optional<uint64_t> DirectCallTarget(const ElfFile& elf, uint64_t return_address) {
  const uint64_t call = return_address - 4;
  const auto instruction = ByteCursor(elf.BytesAt(call, 4)).Fixed<uint32_t>();
  if ((instruction >> 26) != 0b100101) return std::nullopt;  // bl
  return call + (static_cast<int32_t>(instruction << 6) >> 4);
}

}  // namespace weft
