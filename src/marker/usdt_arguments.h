// The arguments of a USDT probe, which its note gives as assembler operands: "-4@%edi 8@16(%rsp)".
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "binary/operand.h"
#include "format/event.h"

namespace weft {

struct UsdtArgument {
  FieldType type = FieldType::kSigned;  // or unsigned, or float
  Operand operand;
};

// A symbol's address in the module, if that is certain.
using SymbolFinder = std::function<std::optional<uint64_t>(std::string_view name)>;

// `machine` is EM_X86_64 or EM_AARCH64. A failure's message is a refusal: "its argument ...".
Result<std::vector<UsdtArgument>> ParseUsdtArguments(std::string_view text, uint16_t machine,
                                                     const SymbolFinder& find_symbol);

}  // namespace weft
