// How an object is shown: a tree whose leaves are numbers and strings, each with its term.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "expr/object.h"
#include "expr/syntax.h"
#include "format/event.h"

namespace weft {

// A string is cut after this many bytes, and then ends in an ellipsis.
inline constexpr uint32_t kLongestProbeString = 256;

struct Shape {
  enum class Kind : uint8_t {
    kMissing,
    kSigned,
    kUnsigned,
    kHex,
    kBool,
    kFloat,
    kEnum,
    kWideInteger,  // of 128 bits
    kLongDouble,
    kText,
    kRecord,
    kList,
  };

  static Shape Missing(std::string_view why) { return {.why_missing = why}; }

  // Or, for a record or a list, whether all that it holds is.
  bool IsMissing() const;
  std::string_view WhyMissing() const;
  FieldType field_type() const;

  void ForEachTerm(const std::function<void(Term&)>& visit);

  // Makes missing each leaf that has a term for which `obstacle` gives a reason.
  void Restrict(const std::function<std::string_view(const Term&)>& obstacle);

  Kind kind = Kind::kMissing;
  std::string name;
  Term term;    // its low `bits`, or the bytes of a text
  Term second;  // the next 64 bits, or the length of a text that has no NUL
  uint32_t bits = 0;
  bool is_signed = false;
  bool is_cut = false;  // there is more of it; of a text, if no NUL is among its bytes
  std::shared_ptr<const Enumerators> enumerators;
  std::vector<Shape> parts;
  std::string_view why_missing;
};

// How much is shown of one value.
struct Detail {
  uint32_t leaves = 64;
  uint32_t elements = 32;
  uint32_t string_bytes = kLongestProbeString;
};

// Fails if the cast does not suit the object.
Result<Shape> ShapeOf(const Object& written, Cast cast, Detail detail, DebugInfo& debug);

}  // namespace weft
