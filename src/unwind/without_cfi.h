// What the instructions themselves prove about code that has no CFI. One implementation per CPU.
#pragma once

#include <cstdint>
#include <optional>

#include "binary/elf_file.h"
#include "unwind/rule.h"

namespace weft {

// `after_call` says that `address` is a return address.
Rule RuleWithoutCfi(const ElfFile& elf, uint64_t address, bool after_call,
                    std::optional<uint64_t> function_start);

// False only if no call instruction ends at the address.
bool MayFollowCall(const ElfFile& elf, uint64_t address);

// Where the direct call that returns to `return_address` goes, if there is such a call.
std::optional<uint64_t> DirectCallTarget(const ElfFile& elf, uint64_t return_address);

// The rule at a function's first instruction.
extern const Rule kEntryRule;

}  // namespace weft
