// VALUE... [if EXPR OP CONSTANT], as it is written. See docs/probes.md.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace weft {

struct Expression {
  enum class Kind : uint8_t {
    kName,
    kRegister,
    kArgument,  // $argN
    kResult,
    kNumber,
    kMember,
    kIndex,
    kDereference,
    kAddress,
    kOffset,  // +N(EXPR): the memory that far past an address
  };

  bool Uses(Kind wanted) const;

  Kind kind{};
  std::string name;
  int64_t number = 0;
  std::shared_ptr<const Expression> inner;  // what an operator applies to
  std::shared_ptr<const Expression> index;
  std::string text;
};

struct Cast {
  enum class Kind : uint8_t { kNone, kSigned, kUnsigned, kHex, kFloat, kBool, kString };

  Kind kind = Kind::kNone;
  uint32_t bits = 0;  // zero for the value's own size
};

struct ValueSpec {
  enum class Set : uint8_t { kOne, kParameters, kVariables };

  std::string key;  // its name, or else its expression
  Set set = Set::kOne;
  Expression expression;
  Cast cast;
  bool is_optional = false;
};

struct Condition {
  enum class Comparison : uint8_t { kEqual, kUnequal, kAtMost, kAtLeast, kLess, kGreater };

  ValueSpec value;
  Comparison comparison{};
  std::string constant;  // without its quotes and escapes, if it is text
  bool is_text = false;
  std::string text;  // all of it, as it was written
};

struct ValueList {
  std::vector<ValueSpec> values;
  std::optional<Condition> condition;
};

Result<ValueList> ParseValues(std::string_view text);

// Decimal, 0x or a 'c'haracter, with any sign; modulo 2^64.
std::optional<uint64_t> ParseConstant(std::string_view text);

}  // namespace weft
