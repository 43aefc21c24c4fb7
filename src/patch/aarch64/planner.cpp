#include "patch/planner.h"

namespace weft {

bool Planner::SeemsToMakeSystemCalls(const ElfFile& /*elf*/,
                                     std::span<const uint32_t> /*numbers*/) {
  return false;
}

Result<std::unique_ptr<Planner>> Planner::Open(std::shared_ptr<const Binary> /*binary*/) {
  return Failure("weft cannot patch AArch64 code; it can still be sampled, with --sample");
}

}  // namespace weft
