// Places and values as they are written, and the terms that values become.
#include <rapidcheck.h>

#include "expr/condition.h"
#include "expr/fetch_program.h"
#include "probe/probe_options.h"
#include "unit/property.h"

namespace weft {
namespace {

using testing::CheckProperty;

TEST(ProbePlace, EachFormIsTakenFromTheStart) {
  using enum Place::Kind;
  const std::vector<std::tuple<std::string, Place::Kind, std::string, uint64_t>> cases = {
      {"f", kEntry, "f", 0},
      {"ns::f:3", kFunctionLine, "ns::f", 3},
      {"f.part.0:3", kFunctionLine, "f.part.0", 3},
      {"src/cart.cpp:42@libstdc++.so.6", kFileLine, "src/cart.cpp@libstdc++.so.6", 42},
      {"f+0x10", kOffset, "f", 16},
      {"f%return@libc", kReturn, "f@libc", 0},
      {"f@libc%return", kReturn, "f@libc", 0},
      {"f(int, char const*):2", kFunctionLine, "f(int, char const*)", 2},
      {"box<int, long>::operator<<", kEntry, "box<int, long>::operator<<", 0},
      {"big::operator+", kEntry, "big::operator+", 0},
      {"big::operator%%return", kReturn, "big::operator%", 0},
      {"/^parse_.*/%return", kReturn, "/^parse_.*/", 0}};
  for (const auto& [written, kind, pattern, number] : cases) {
    const std::string whole = written + " a->b if x > 1";
    std::string_view rest = whole;
    const Result<Place> place = Place::Parse(rest);
    ASSERT_TRUE(place.ok()) << written;
    EXPECT_EQ(std::tuple(place->text, place->kind, place->pattern.text(), place->number),
              std::tuple(written, kind, pattern, number));
    EXPECT_EQ(rest, " a->b if x > 1");
  }
}

TEST(ProbeValues, KeysAreNamesOrExpressions) {
  const Result<ValueList> list =
      ParseValues("w=weight?:u8 ns::g:string? *p->a[i].b +8(%rdi) $vars if p->n>=-3");
  ASSERT_TRUE(list.ok()) << list.status();
  std::vector<std::pair<std::string, bool>> keys;
  for (const ValueSpec& value : list->values) keys.emplace_back(value.key, value.is_optional);
  EXPECT_EQ(keys, (decltype(keys){{"w", true},
                                  {"ns::g", true},
                                  {"*p->a[i].b", false},
                                  {"+8(%rdi)", false},
                                  {"$vars", false}}));
  EXPECT_EQ(list->condition->value.key, "p->n");
  EXPECT_EQ(list->condition->comparison, Condition::Comparison::kAtLeast);
  EXPECT_EQ(list->condition->constant, "-3");
}

TEST(ProbeValues, AnyTextIsReadOrGetsOneMessage) {
  CheckProperty([] {
    const auto text = *rc::gen::container<std::string>(
        rc::gen::elementOf(std::string_view("ab1 .->[]()*&%$:?=\"'+if")));
    const Result<ValueList> list = ParseValues(text);
    RC_ASSERT(list.ok() || Message(list.status()).find("; ") != std::string::npos);
  });
}

// The value is a constant, so the test folds to its outcome.
bool Passes(Shape::Kind kind, uint64_t bits, uint32_t width, const std::string& condition) {
  const Shape shape{.kind = kind,
                    .term = Constant(bits),
                    .bits = width,
                    .is_signed = kind == Shape::Kind::kSigned};
  return ConstantOf(TestOf(*ParseValues("if x " + condition)->condition, shape).value()).value() !=
         0;
}

TEST(ProbeCondition, ComparesAsTheLanguageDoes) {
  CheckProperty([] {
    const auto a = *rc::gen::oneOf(rc::gen::arbitrary<double>(),
                                   rc::gen::element<double>(0.0, -0.0, NAN, INFINITY, 1.5));
    const auto b =
        *rc::gen::oneOf(rc::gen::arbitrary<double>(), rc::gen::element<double>(0.0, 1.5));
    const auto real = [&](const char* sign) {
      return Passes(Shape::Kind::kFloat, std::bit_cast<uint64_t>(a), 64,
                    fmt::format("{} {}", sign, b));
    };
    RC_ASSERT(std::tuple(real("=="), real("!="), real("<"), real("<="), real(">"), real(">=")) ==
              std::tuple(a == b, a != b, a < b, a <= b, b < a, a >= b));
    const auto word = *rc::gen::arbitrary<uint64_t>();
    const auto limit = *rc::gen::arbitrary<int16_t>();
    RC_ASSERT(Passes(Shape::Kind::kSigned, word, 16, fmt::format("< {}", limit)) ==
              (static_cast<int16_t>(word) < limit));
    RC_ASSERT(Passes(Shape::Kind::kUnsigned, word, 64, fmt::format("> {}", word / 2 * 3)) ==
              (word > word / 2 * 3));
  });
}

TEST(ProbeObject, BitsAreGatheredFromItsPieces) {
  CheckProperty([] {
    const auto words =
        *rc::gen::container<std::vector<uint64_t>>(6, rc::gen::arbitrary<uint64_t>());
    Object object;
    std::vector<bool> bits;
    for (const uint64_t word : words) {
      const auto size = *rc::gen::inRange<uint64_t>(16, 65);
      object.pieces.push_back({.kind = Piece::Kind::kWord, .bits = size, .term = Constant(word)});
      for (uint64_t bit = 0; bit < size; ++bit) bits.push_back((word >> bit & 1) != 0);
    }
    const auto count = *rc::gen::inRange<uint32_t>(1, 65);
    const auto first = *rc::gen::inRange<size_t>(0, bits.size() - count + 1);
    uint64_t expected = 0;
    for (uint32_t bit = 0; bit < count; ++bit)
      expected |= uint64_t{bits[first + bit] ? 1U : 0U} << bit;
    RC_ASSERT(ConstantOf(Extend(object.Bits(first, count), count, false)) == expected);
    RC_ASSERT(object.Bits(bits.size() - count + 1, count) == nullptr);
  });
}

TEST(ProbeFetch, RegistersAndStackSlotsNeedNoProgram) {
  const auto program_for = [](const std::vector<Term>& words) {
    HitRequest request;
    for (const Term& word : words)
      request.values.push_back({.kind = Shape::Kind::kSigned, .term = word, .bits = 64});
    return CompileFetch(std::move(request))->program;
  };
  const Term slot = Plus(RegisterTerm(7), 24);
  EXPECT_EQ(program_for({RegisterTerm(5), Load(slot, 8, true), slot}), "");
  EXPECT_NE(program_for({Load(slot, 8, false)}), "");
}

}  // namespace
}  // namespace weft
