#include "unwind/dwarf_expression.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

namespace weft {
namespace {

constexpr int kMaxSteps = 1000;  // a branch can loop

std::optional<uint64_t> Combine(uint8_t atom, uint64_t a, uint64_t b) {
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  switch (atom) {
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_and: return a & b;
    case DW_OP_or: return a | b;
    case DW_OP_xor: return a ^ b;
    case DW_OP_shl: return b < 64 ? a << b : 0;
    case DW_OP_shr: return b < 64 ? a >> b : 0;
    case DW_OP_shra: return signed_a >> std::min<uint64_t>(b, 63);
    case DW_OP_eq: return a == b;
    case DW_OP_ne: return a != b;
    case DW_OP_lt: return signed_a < signed_b;
    case DW_OP_le: return signed_a <= signed_b;
    case DW_OP_gt: return signed_a > signed_b;
    case DW_OP_ge: return signed_a >= signed_b;
    default: return std::nullopt;
  }
}

class Machine {
 public:
  explicit Machine(const ExpressionInput& input) : input_(input) {}

  std::optional<uint64_t> Run(const DwarfExpression& expression) {
    auto next = expression.begin();
    for (int steps = 0; ok_ && next != expression.end(); ++steps) {
      const Dwarf_Op& op = *next++;
      if (steps > kMaxSteps) return std::nullopt;
      if (op.atom != DW_OP_skip && op.atom != DW_OP_bra) {
        Execute(op);
      } else if (op.atom == DW_OP_skip || Pop() != 0) {
        const uint64_t target = op.offset + 3 + op.number;  // from the end of this operation
        next = std::ranges::find(expression, target, &Dwarf_Op::offset);
      }
    }
    const uint64_t top = Pop();
    return ok_ ? std::optional(top) : std::nullopt;
  }

 private:
  void Push(std::optional<uint64_t> value) {
    if (value && size_ < stack_.size()) {
      stack_[size_++] = *value;
    } else {
      ok_ = false;
    }
  }

  uint64_t Pop() {
    ok_ = ok_ && size_ > 0;
    return ok_ ? stack_[--size_] : 0;
  }

  std::optional<uint64_t> Peek(uint64_t depth) const {
    return depth < size_ ? std::optional(stack_[size_ - 1 - depth]) : std::nullopt;
  }

  std::optional<uint64_t> Register(uint64_t number, uint64_t offset) const {
    if (!InSet(input_.known_registers, number)) return std::nullopt;
    return input_.registers.values[number] + offset;
  }

  std::optional<uint64_t> Load(uint64_t address) const {
    uint64_t value = 0;
    return input_.stack.Read(address, value) ? std::optional(value) : std::nullopt;
  }

  void Execute(const Dwarf_Op& op) {
    const uint8_t atom = op.atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) return Push(atom - DW_OP_lit0);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
      return Push(Register(atom - DW_OP_breg0, op.number));
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts) return Push(op.number);
    switch (atom) {
      case DW_OP_nop:
      case DW_OP_stack_value: return;
      case DW_OP_call_frame_cfa: return Push(input_.cfa);
      case DW_OP_regx: return Push(Register(op.number, 0));
      case DW_OP_bregx: return Push(Register(op.number, op.number2));
      case DW_OP_deref: return Push(Load(Pop()));
      case DW_OP_plus_uconst: return Push(Pop() + op.number);
      case DW_OP_neg: return Push(0 - Pop());
      case DW_OP_not: return Push(~Pop());
      case DW_OP_dup: return Push(Peek(0));
      case DW_OP_over: return Push(Peek(1));
      case DW_OP_pick: return Push(Peek(op.number));
      case DW_OP_drop: Pop(); return;
      default: break;
    }
    const uint64_t top = Pop();
    const uint64_t below = Pop();
    if (atom != DW_OP_swap) return Push(Combine(atom, below, top));
    Push(top);
    Push(below);
  }

  const ExpressionInput& input_;
  std::array<uint64_t, 32> stack_;
  size_t size_ = 0;
  bool ok_ = true;
};

}  // namespace

std::optional<uint64_t> Evaluate(const DwarfExpression& expression, const ExpressionInput& input) {
  return Machine(input).Run(expression);
}

bool YieldsValue(const DwarfExpression& location) {
  return location.back().atom == DW_OP_stack_value || location.back().atom == DW_OP_regx;
}

}  // namespace weft
