#pragma once

#include <cstdint>
#include <optional>

#include "binary/call_frame_info.h"
#include "unwind/registers.h"

namespace weft {

struct ExpressionInput {
  const Registers& registers;
  uint64_t known_registers;
  const StackCopy& stack;
  uint64_t cfa = 0;
};

// The value on top of the expression's stack at its end. Nothing if it needs an unknown register,
// memory outside the copy, or an operation that has no place in CFI.
std::optional<uint64_t> Evaluate(const DwarfExpression& expression, const ExpressionInput& input);

// Whether a register's rule gives the value itself, and not the address where it is saved.
bool YieldsValue(const DwarfExpression& location);

}  // namespace weft
