// The entries of a DWARF expression's stack, and the operations that compute with them.
#pragma once

#include <cstdint>
#include <optional>

#include "debuginfo/types.h"
#include "expr/term.h"

namespace weft {

// An integer's term is extended as its type says, and a float's is a double.
struct TypedTerm {
  enum class Encoding : uint8_t { kGeneric, kSigned, kUnsigned, kFloat };

  // From the bits that a register or memory would hold. A void type is the generic one.
  static TypedTerm FromBits(const Term& bits, const Type& type);
  Term Bits() const;

  TypedTerm ConvertedTo(const Type& type) const;

  Term term;
  Encoding encoding = Encoding::kGeneric;
  uint32_t size = 8;
};

// Nothing if the operation takes another number of operands, or is none of arithmetic.
std::optional<TypedTerm> ApplyUnary(uint8_t atom, const TypedTerm& a);
std::optional<TypedTerm> ApplyBinary(uint8_t atom, const TypedTerm& a, const TypedTerm& b);

}  // namespace weft
