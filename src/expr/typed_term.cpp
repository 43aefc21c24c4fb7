#include "expr/typed_term.h"

#include <dwarf.h>

namespace weft {
namespace {

using Encoding = TypedTerm::Encoding;

constexpr uint64_t kSignBit = uint64_t{1} << 63;

// A result, brought back into the range of its type.
TypedTerm Like(const TypedTerm& model, Term term) {
  if (model.size > sizeof(uint64_t)) {
    term = nullptr;
  } else if (model.encoding != Encoding::kFloat) {
    term = Extend(term, 8 * model.size, model.encoding == Encoding::kSigned);
  } else if (model.size == sizeof(float)) {
    term = Real(RealOp::kFromFloat, {Real(RealOp::kToFloat, {term})});
  }
  return {term, model.encoding, model.size};
}

TypedTerm EmptyOf(const Type& type) {
  if (type.kind == Type::Kind::kVoid && type.size == 0) return {};
  Encoding encoding = type.is_signed ? Encoding::kSigned : Encoding::kUnsigned;
  if (type.kind == Type::Kind::kFloat) encoding = Encoding::kFloat;
  // A type that weft does not know passes for too wide.
  return {nullptr, encoding,
          static_cast<uint32_t>(type.kind == Type::Kind::kVoid ? 16 : type.size)};
}

Term Less(const TypedTerm& a, const TypedTerm& b) {
  if (a.encoding == Encoding::kFloat) return Real(RealOp::kLess, {a.term, b.term});
  return Combine(a.encoding == Encoding::kUnsigned ? Arithmetic::kLessUnsigned : Arithmetic::kLess,
                 a.term, b.term);
}

std::optional<Term> Compare(uint8_t atom, const TypedTerm& a, const TypedTerm& b) {
  Term equal = a.encoding == Encoding::kFloat ? Real(RealOp::kEqual, {a.term, b.term})
                                              : Combine(Arithmetic::kEqual, a.term, b.term);
  switch (atom) {
    case DW_OP_eq: return equal;
    case DW_OP_ne: return Combine(Arithmetic::kXor, equal, 1);
    case DW_OP_lt: return Less(a, b);
    case DW_OP_gt: return Less(b, a);
    case DW_OP_le: return Combine(Arithmetic::kOr, Less(a, b), equal);
    case DW_OP_ge: return Combine(Arithmetic::kOr, Less(b, a), equal);
    default: return std::nullopt;
  }
}

std::optional<Term> CombineReals(uint8_t atom, const Term& a, const Term& b) {
  switch (atom) {
    case DW_OP_plus: return Real(RealOp::kAdd, {a, b});
    case DW_OP_minus: return Real(RealOp::kSubtract, {a, b});
    case DW_OP_mul: return Real(RealOp::kMultiply, {a, b});
    case DW_OP_div: return Real(RealOp::kDivide, {a, b});
    default: return std::nullopt;
  }
}

std::optional<Term> CombineIntegers(uint8_t atom, const TypedTerm& left, const Term& b) {
  using enum Arithmetic;
  const Term& a = left.term;
  const uint32_t bits = 8 * left.size;
  switch (atom) {
    case DW_OP_plus: return Combine(kAdd, a, b);
    case DW_OP_minus: return Combine(kSubtract, a, b);
    case DW_OP_mul: return Combine(kMultiply, a, b);
    case DW_OP_div:
      return Combine(left.encoding == Encoding::kUnsigned ? kDivideUnsigned : kDivide, a, b);
    case DW_OP_mod:
      if (left.encoding != Encoding::kSigned) return Combine(kModuloUnsigned, a, b);
      return Combine(kSubtract, a, Combine(kMultiply, Combine(kDivide, a, b), b));
    case DW_OP_and: return Combine(kAnd, a, b);
    case DW_OP_or: return Combine(kOr, a, b);
    case DW_OP_xor: return Combine(kXor, a, b);
    case DW_OP_shl: return Combine(kShiftLeft, a, b);
    case DW_OP_shr: return Combine(kShiftRight, Extend(a, bits, false), b);
    case DW_OP_shra: return Combine(kShiftRightSigned, Extend(a, bits, true), b);
    default: return std::nullopt;
  }
}

}  // namespace

TypedTerm TypedTerm::FromBits(const Term& bits, const Type& type) {
  TypedTerm typed = EmptyOf(type);
  if (typed.encoding != Encoding::kFloat || typed.size != sizeof(float)) return Like(typed, bits);
  typed.term = Real(RealOp::kFromFloat, {bits});
  return typed;
}

Term TypedTerm::Bits() const {
  return encoding == Encoding::kFloat && size == sizeof(float) ? Real(RealOp::kToFloat, {term})
                                                               : term;
}

TypedTerm TypedTerm::ConvertedTo(const Type& type) const {
  const TypedTerm target = EmptyOf(type);
  const bool is_float = encoding == Encoding::kFloat;
  if (is_float == (target.encoding == Encoding::kFloat)) return Like(target, term);
  if (is_float) return Like(target, Real(RealOp::kToInteger, {term}));
  return Like(
      target,
      Real(encoding == Encoding::kSigned ? RealOp::kFromSigned : RealOp::kFromUnsigned, {term}));
}

std::optional<TypedTerm> ApplyUnary(uint8_t atom, const TypedTerm& a) {
  const bool is_float = a.encoding == Encoding::kFloat;
  const Term negated = is_float ? Combine(Arithmetic::kXor, a.term, kSignBit)
                                : Combine(Arithmetic::kSubtract, Constant(0), a.term);
  switch (atom) {
    case DW_OP_neg: return Like(a, negated);
    case DW_OP_not: return Like(a, Combine(Arithmetic::kXor, a.term, UINT64_MAX));
    case DW_OP_abs:
      if (a.encoding == Encoding::kUnsigned) return a;
      return Like(a, Select(Combine(Arithmetic::kLess, a.term, 0), negated, a.term));
    default: return std::nullopt;
  }
}

std::optional<TypedTerm> ApplyBinary(uint8_t atom, const TypedTerm& a, const TypedTerm& b) {
  if (const std::optional<Term> truth = Compare(atom, a, b)) return TypedTerm{*truth};
  const std::optional<Term> result = a.encoding == Encoding::kFloat
                                         ? CombineReals(atom, a.term, b.term)
                                         : CombineIntegers(atom, a, b.term);
  return result ? std::optional(Like(a, *result)) : std::nullopt;
}

}  // namespace weft
