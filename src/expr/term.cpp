#include "expr/term.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/bytes.h"

// NOLINTBEGIN(misc-no-recursion): terms are trees, of a size that their makers bound.
namespace weft {
namespace {

using TermKind = TermNode::Kind;

std::optional<uint64_t> CalculateReal(RealOp operation, uint64_t first, uint64_t second) {
  const auto a = std::bit_cast<double>(first);
  const auto b = std::bit_cast<double>(second);
  const auto bits = [](double real) { return std::bit_cast<uint64_t>(real); };
  switch (operation) {
    case RealOp::kAdd: return bits(a + b);
    case RealOp::kSubtract: return bits(a - b);
    case RealOp::kMultiply: return bits(a * b);
    case RealOp::kDivide: return bits(a / b);
    case RealOp::kLess: return a < b;
    case RealOp::kEqual: return a == b;
    case RealOp::kFromSigned: return bits(static_cast<double>(static_cast<int64_t>(first)));
    case RealOp::kFromUnsigned: return bits(static_cast<double>(first));
    case RealOp::kFromFloat: return bits(std::bit_cast<float>(static_cast<uint32_t>(first)));
    case RealOp::kToFloat: return std::bit_cast<uint32_t>(static_cast<float>(a));
    case RealOp::kToInteger:
      if (std::isnan(a) || std::fabs(a) >= 0x1p63) return std::nullopt;
      return static_cast<int64_t>(a);
  }
  return std::nullopt;
}

// It runs for each value of each hit, so results stay in registers and a failure is a flag.
struct Evaluator {
  uint64_t ValueOf(const TermNode& term) {
    if (term.kind == TermKind::kConstant) return term.number;
    return term.kind == TermKind::kData ? Word(term) : Formula(term);
  }

  uint64_t Word(const TermNode& term) {
    const std::string_view bytes = ValidBytes(term, data);
    if (bytes.size() != term.size || term.size - 1 >= sizeof(uint64_t)) return Unknown();
    uint64_t word = 0;
    if (term.number + sizeof word > data.size()) {
      bytes.copy(reinterpret_cast<char*>(&word), sizeof word);
      return word;
    }
    return ByteCursor(data.substr(term.number)).Fixed<uint64_t>() &
           (UINT64_MAX >> (64 - (8 * term.size)));
  }

  uint64_t Formula(const TermNode& term) {
    if (term.IsFetched() || term.kind == TermKind::kTextWord) return Unknown();
    const uint64_t first = ValueOf(*term.operands[0]);
    if (term.kind == TermKind::kSelect) return ValueOf(*term.operands[first != 0 ? 1 : 2]);
    const uint64_t second = term.operands.size() > 1 ? ValueOf(*term.operands[1]) : 0;
    if (term.kind == TermKind::kReal) {
      const std::optional<uint64_t> real =
          CalculateReal(static_cast<RealOp>(term.number), first, second);
      return real ? *real : Unknown();
    }
    uint64_t result = 0;
    return Calculate(static_cast<Arithmetic>(term.number), first, second, result) ? result
                                                                                  : Unknown();
  }

  uint64_t Unknown() {
    is_known = false;
    return 0;
  }

  std::string_view data;
  bool is_known = true;
};

bool IsSum(const Term& term) {
  return term->kind == TermKind::kInteger &&
         term->number == static_cast<uint64_t>(Arithmetic::kAdd) && ConstantOf(term->operands[1]);
}

Term Node(Arithmetic operation, const Term& left, const Term& right) {
  return MakeTerm({.kind = TermKind::kInteger,
                   .number = static_cast<uint64_t>(operation),
                   .operands = {left, right}});
}

}  // namespace

Term MakeTerm(TermNode node) {
  if (std::ranges::count(node.operands, Term()) != 0) return nullptr;
  const bool is_formula = node.kind == TermKind::kInteger || node.kind == TermKind::kReal;
  if (is_formula && std::ranges::all_of(node.operands, [](const Term& operand) {
        return operand->kind == TermKind::kConstant;
      })) {
    const std::optional<uint64_t> value = Evaluate(node, {});
    if (!value) return nullptr;
    node = {.number = *value};
  }
  return std::make_shared<const TermNode>(std::move(node));
}

Term Constant(uint64_t number) { return MakeTerm({.number = number}); }
Term RegisterTerm(unsigned number) {
  return MakeTerm({.kind = TermKind::kRegister, .number = number});
}
Term ModuleAddress(uint64_t address) {
  return MakeTerm({.kind = TermKind::kModuleAddress, .number = address});
}

Term Plus(const Term& term, uint64_t number) {
  if (!term || number == 0) return term;
  if (term->kind == TermKind::kModuleAddress) return ModuleAddress(term->number + number);
  if (IsSum(term)) return Plus(term->operands[0], term->operands[1]->number + number);
  return Node(Arithmetic::kAdd, term, Constant(number));
}

Term Combine(Arithmetic operation, const Term& left, const Term& right) {
  const std::optional<uint64_t> number = ConstantOf(right);
  if (operation == Arithmetic::kAdd && number) return Plus(left, *number);
  if (operation == Arithmetic::kAdd && ConstantOf(left)) return Plus(right, left->number);
  if (operation == Arithmetic::kSubtract && number) return Plus(left, 0 - *number);
  const bool shifts =
      operation >= Arithmetic::kShiftLeft && operation <= Arithmetic::kShiftRightSigned;
  if ((shifts && number == 0) || (operation == Arithmetic::kMultiply && number == 1)) return left;
  return Node(operation, left, right);
}

Term Combine(Arithmetic operation, const Term& left, uint64_t right) {
  return Combine(operation, left, Constant(right));
}

Term Real(RealOp operation, std::vector<Term> operands) {
  return MakeTerm({.kind = TermKind::kReal,
                   .number = static_cast<uint64_t>(operation),
                   .operands = std::move(operands)});
}

Term Select(const Term& condition, const Term& if_true, const Term& if_false) {
  if (const auto known = ConstantOf(condition)) return *known != 0 ? if_true : if_false;
  return MakeTerm({.kind = TermKind::kSelect, .operands = {condition, if_true, if_false}});
}

Term Load(const Term& address, uint32_t size, bool is_safe) {
  return MakeTerm(
      {.kind = TermKind::kLoad, .is_safe = is_safe, .size = size, .operands = {address}});
}

Term Extend(const Term& term, uint32_t bits, bool is_signed) {
  if (!term || bits >= 64) return term;
  if (is_signed) {
    return Combine(Arithmetic::kShiftRightSigned, Combine(Arithmetic::kShiftLeft, term, 64 - bits),
                   64 - bits);
  }
  if (term->kind == TermKind::kLoad && 8 * term->size <= bits) return term;
  return Combine(Arithmetic::kAnd, term, (uint64_t{1} << bits) - 1);
}

std::optional<uint64_t> ConstantOf(const Term& term) {
  return term && term->kind == TermKind::kConstant ? std::optional(term->number) : std::nullopt;
}

bool SameTerm(const Term& a, const Term& b) {
  if (a == b || !a || !b) return a == b;
  const auto key = [](const TermNode& n) {
    return std::tuple(n.kind, n.is_safe, n.is_text, n.read, n.size, n.number);
  };
  return key(*a) == key(*b) && std::ranges::equal(a->operands, b->operands, SameTerm);
}

SplitAddress::SplitAddress(const Term& address) : base(address) {
  if (!address) return;
  if (address->kind == TermKind::kConstant || address->kind == TermKind::kModuleAddress) {
    base = address->kind == TermKind::kConstant ? nullptr : ModuleAddress(0);
    offset = static_cast<int64_t>(address->number);
  } else if (IsSum(address)) {
    base = address->operands[0];
    offset = static_cast<int64_t>(address->operands[1]->number);
  }
}

bool AnyPart(const Term& term, const std::function<bool(const TermNode&)>& predicate) {
  return term && (predicate(*term) || std::ranges::any_of(term->operands, [&](const Term& operand) {
                    return AnyPart(operand, predicate);
                  }));
}

Term Rewrite(const Term& term, const std::function<std::optional<Term>(const Term&)>& replace) {
  if (!term) return nullptr;
  if (const std::optional<Term> replaced = replace(term)) return *replaced;
  if (term->operands.empty()) return term;
  TermNode node = *term;
  for (Term& operand : node.operands) operand = Rewrite(operand, replace);
  if (node.kind != TermKind::kInteger) return MakeTerm(std::move(node));
  return Combine(static_cast<Arithmetic>(node.number), node.operands[0], node.operands[1]);
}

Term Bind(const Term& term, const std::function<Term(const Term&)>& place_of) {
  return Rewrite(term, [&](const Term& part) -> std::optional<Term> {
    if (part->IsFetched()) return place_of(part);
    if (part->kind != TermKind::kTextWord) return std::nullopt;
    TermNode word = *place_of(part->operands[0]);
    word.number += part->number;
    word.size = part->size;
    return MakeTerm(word);
  });
}

std::string_view ValidBytes(const TermNode& data_node, std::string_view data) {
  ValidEnd end = 0;
  std::memcpy(&end, &data[data_node.read * sizeof end], sizeof end);
  const std::string_view valid = data.substr(0, end);
  return valid.substr(std::min<size_t>(data_node.number, valid.size()), data_node.size);
}

std::optional<uint64_t> Evaluate(const TermNode& term, std::string_view data) {
  Evaluator evaluator{data};
  const uint64_t value = evaluator.ValueOf(term);
  return evaluator.is_known ? std::optional(value) : std::nullopt;
}

}  // namespace weft
// NOLINTEND(misc-no-recursion)
