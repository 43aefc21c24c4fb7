// A 64-bit value at one instruction, as a formula over registers and memory.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/fetch_abi.h"

namespace weft {

struct TermNode;

// Null for a value that is not to be had; so is anything that is made from one.
using Term = std::shared_ptr<const TermNode>;

// On the bits of doubles. Only the recorder does these.
enum class RealOp : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kLess,
  kEqual,
  kFromSigned,
  kFromUnsigned,
  kToInteger,
  kFromFloat,
  kToFloat,
};

struct TermNode {
  enum class Kind : uint8_t {
    kConstant,
    kInteger,  // `number` is an Arithmetic
    kReal,     // `number` is a RealOp
    kSelect,
    kTextWord,  // `size` bytes of a kBytes, from `number` on
    kData,      // as the FetchOp, with `number` for its offset
    // The rest are fetched from the target.
    kRegister,       // `number` is DWARF's; `size` is the bytes to skip, 0 or 8
    kModuleAddress,  // `number` is the address in the file
    kThreadPointer,
    kLoad,
    kBytes,  // `size` of them; it has no value of its own
    kSaved,  // the register `number` at the function's entry; its operand is a key
  };

  bool IsFetched() const { return kind >= Kind::kRegister; }

  Kind kind{};
  bool is_safe = false;  // its memory is sure to be there
  bool is_text = false;  // a kBytes that need be readable only up to a NUL
  uint8_t read = 0;      // of a kData
  uint32_t size = 0;
  uint64_t number = 0;
  std::vector<Term> operands;
};

// These fold constants, and gather a sum's constants at its top.
Term MakeTerm(TermNode node);
Term Constant(uint64_t number);
Term RegisterTerm(unsigned number);
Term ModuleAddress(uint64_t address);
Term Combine(Arithmetic operation, const Term& left, const Term& right);
Term Combine(Arithmetic operation, const Term& left, uint64_t right);
Term Plus(const Term& term, uint64_t number);
Term Real(RealOp operation, std::vector<Term> operands);
Term Select(const Term& condition, const Term& if_true, const Term& if_false);
Term Load(const Term& address, uint32_t size, bool is_safe);

// To all 64 bits, from the low `bits`.
Term Extend(const Term& term, uint32_t bits, bool is_signed);

std::optional<uint64_t> ConstantOf(const Term& term);
bool SameTerm(const Term& a, const Term& b);

// The base is null if the address is a constant, and ModuleAddress(0) if it is in the module.
struct SplitAddress {
  explicit SplitAddress(const Term& address);

  Term base;
  int64_t offset = 0;
};

// Whether the predicate holds for any node.
bool AnyPart(const Term& term, const std::function<bool(const TermNode&)>& predicate);

// Replaces the outermost nodes for which `replace` gives something.
Term Rewrite(const Term& term, const std::function<std::optional<Term>(const Term&)>& replace);

// Replaces each part that is fetched by the kData that `place_of` gives for it.
Term Bind(const Term& term, const std::function<Term(const Term&)>& place_of);

// For terms whose fetched parts have been replaced by kData. `data` is what was fetched.
std::optional<uint64_t> Evaluate(const TermNode& term, std::string_view data);
std::string_view ValidBytes(const TermNode& data_node, std::string_view data);

}  // namespace weft
