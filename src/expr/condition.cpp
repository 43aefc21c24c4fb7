#include "expr/condition.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "base/text.h"

namespace weft {
namespace {

using Comparison = Condition::Comparison;
using enum Arithmetic;

Term Not(const Term& truth) { return Combine(kEqual, truth, 0); }

Term Compared(Comparison comparison, const Term& a, const Term& b, bool is_signed) {
  const Arithmetic less = is_signed ? kLess : kLessUnsigned;
  switch (comparison) {
    case Comparison::kEqual: return Combine(kEqual, a, b);
    case Comparison::kUnequal: return Not(Combine(kEqual, a, b));
    case Comparison::kLess: return Combine(less, a, b);
    case Comparison::kGreater: return Combine(less, b, a);
    case Comparison::kAtMost: return Not(Combine(less, b, a));
    case Comparison::kAtLeast: return Not(Combine(less, a, b));
  }
  return nullptr;
}

Term Magnitude(const Term& bits, uint32_t width) { return Extend(bits, width - 1, false); }

// Floats order as these integers do, and both zeros are one.
Term OrderKey(const Term& bits, uint32_t width) {
  const Term magnitude = Magnitude(bits, width);
  return Select(Combine(kAnd, bits, uint64_t{1} << (width - 1)),
                Combine(kSubtract, Constant(0), magnitude), magnitude);
}

Result<Term> TestOfFloat(const Condition& condition, const Shape& value) {
  double real = 0;
  const std::string& text = condition.constant;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), real);
  if (error != std::errc() || end != text.data() + text.size() || std::isnan(real)) {
    return Failure("'{}' is not a number; compare a float with one such as 0.5", text);
  }
  const auto bits_of = [&](double number) {
    return Constant(value.bits == 32 ? std::bit_cast<uint32_t>(static_cast<float>(number))
                                     : std::bit_cast<uint64_t>(number));
  };
  const Term is_nan = Combine(kLess, bits_of(INFINITY), Magnitude(value.term, value.bits));
  return Select(is_nan, Constant(condition.comparison == Comparison::kUnequal ? 1 : 0),
                Compared(condition.comparison, OrderKey(value.term, value.bits),
                         OrderKey(bits_of(real), value.bits), true));
}

Result<Term> TestOfText(const Condition& condition, const Shape& value) {
  if (value.kind != Shape::Kind::kText || !condition.is_text ||
      condition.comparison > Comparison::kUnequal) {
    return Failure(
        "only a string and \"text\" can be compared, by == or !=; correct the condition");
  }
  const std::string wanted = condition.constant + '\0';
  if (wanted.size() > kLongestProbeString) {
    return Failure("the text is longer than {} bytes; compare a shorter one",
                   kLongestProbeString - 1);
  }
  TermNode bytes = *value.term;
  // A full array has no NUL, and nor has a string with a length.
  const size_t size = std::min<size_t>(wanted.size() - (value.second ? 1 : 0), bytes.size);
  Term equal = value.second ? Combine(kEqual, value.second, size)
                            : Constant(size + 1 >= wanted.size() ? 1 : 0);
  bytes.size = std::max<size_t>(size, 1);
  const Term text = MakeTerm(bytes);
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    const auto count = static_cast<uint32_t>(std::min(sizeof(uint64_t), size - at));
    uint64_t word = 0;
    std::memcpy(&word, &wanted[at], count);
    const Term own = MakeTerm(
        {.kind = TermNode::Kind::kTextWord, .size = count, .number = at, .operands = {text}});
    equal = Combine(kAnd, equal, Combine(kEqual, own, word));
  }
  return condition.comparison == Comparison::kEqual ? equal : Not(equal);
}

std::optional<uint64_t> NamedConstant(std::string_view name, const Shape& value) {
  if (name == "true") return 1;
  if (name == "false" || name == "NULL" || name == "null" || name == "nullptr") return 0;
  for (const auto& [number, known] : value.enumerators ? *value.enumerators : Enumerators{}) {
    if (name == known || name.ends_with("::" + known)) return number;
  }
  return std::nullopt;
}

Result<Term> TestOfInteger(const Condition& condition, const Shape& value) {
  std::optional<uint64_t> number = NamedConstant(condition.constant, value);
  const bool is_named = number.has_value();
  if (!number) number = ParseConstant(condition.constant);
  if (!number) {
    std::vector<std::string> names;
    for (const auto& entry : value.enumerators ? *value.enumerators : Enumerators{})
      names.push_back(entry.second);
    return Failure("'{}' is not an integer{}{}; correct the condition", condition.constant,
                   value.enumerators ? " or an enumerator" : "",
                   SuggestNearest(condition.constant, names));
  }
  const bool is_negative = !is_named && condition.constant.starts_with('-') && *number != 0;
  const bool is_huge =
      !is_named && !is_negative && (*number >> 63) != 0 && condition.constant[0] != '\'';
  if (value.is_signed ? is_huge : is_negative) {
    return Failure(
        "{} is outside the range of its type; correct it, or give the value a type such as :{}64",
        condition.constant, value.is_signed ? 'u' : 's');
  }
  Term own = Extend(value.term, value.bits, value.is_signed);
  if (value.kind == Shape::Kind::kBool) own = Not(Not(own));
  return Compared(condition.comparison, own, Constant(*number), value.is_signed);
}

}  // namespace

Cast CastForCondition(const Condition& condition, const Type& type) {
  if (condition.value.cast.kind != Cast::Kind::kNone) return condition.value.cast;
  if (condition.is_text) return {Cast::Kind::kString};
  return type.kind == Type::Kind::kPointer ? Cast{Cast::Kind::kHex} : Cast{};
}

Result<Term> TestOf(const Condition& condition, const Shape& value) {
  if (condition.is_text || value.kind == Shape::Kind::kText) return TestOfText(condition, value);
  if (value.kind == Shape::Kind::kFloat) return TestOfFloat(condition, value);
  if (value.kind <= Shape::Kind::kEnum) return TestOfInteger(condition, value);
  return Failure("it is not a number of up to 64 bits, or a string; compare one of its members");
}

}  // namespace weft
