#include "patch/planner.h"

namespace weft {

bool Planner::SeemsToMakeSystemCalls(const ElfFile& /*elf*/,
                                     std::span<const uint32_t> /*numbers*/) {
  return false;
}

std::optional<uint64_t> Planner::InstructionAt(const ElfFile& /*elf*/, uint64_t /*from*/,
                                               uint64_t address) {
  return address & ~uint64_t{3};
}

Result<std::unique_ptr<Planner>> Planner::Open(std::shared_ptr<const Binary> /*binary*/) {
  return Failure("weft cannot patch AArch64 code; it can still be sampled, with --sample");
}

}  // namespace weft
