#include <gmock/gmock.h>

#include <array>

#include "base/bytes.h"
#include "base/options.h"
#include "base/pattern.h"
#include "base/range_map.h"
#include "base/text.h"
#include "base/units.h"
#include "unit/property.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Bytes, WhatIsWrittenIsReadBack) {
  CheckProperty([](const std::vector<uint64_t>& numbers, const std::string& text) {
    ByteWriter out;
    uint64_t previous = 0;
    for (const uint64_t number : numbers) {
      out.Varint(number);
      out.Delta(number, previous);
    }
    out.String(text);
    ByteCursor in(out.bytes());
    previous = 0;
    for (const uint64_t number : numbers)
      RC_ASSERT(in.Varint() == number && in.Delta(previous) == number);
    RC_ASSERT(in.String() == text && in.ok() && in.empty());
  });
}

TEST(Bytes, ReadingPastTheEndFailsForGood) {
  for (const std::string& bytes : {std::string("\x05"
                                               "abc"),
                                   std::string(11, '\xff'), std::string("\x80")}) {
    ByteCursor in(bytes);
    EXPECT_EQ(in.String(), "");
    EXPECT_FALSE(in.ok());
    EXPECT_EQ(in.Fixed<uint8_t>(), 0);
  }
}

TEST(RangeMap, AgreesWithAnArray) {
  CheckProperty([](const std::vector<std::pair<uint8_t, uint8_t>>& ranges) {
    RangeMap<int> map;
    std::array<int, 256> model{};
    int value = 0;
    for (const auto& [start, end] : ranges) {
      map.Assign(start, end, ++value);
      for (int at = start; at < end; ++at) model[at] = value;
    }
    for (size_t at = 0; at < model.size(); ++at) {
      RC_ASSERT((map.Find(at) != nullptr ? map.Find(at)->value : 0) == model[at]);
    }
  });
}

TEST(Units, AreParsedAsPeopleTypeThem) {
  EXPECT_EQ(*ParseDuration("1.5s"), 1'500'000'000);
  EXPECT_EQ(*ParseDuration("30 ms"), 30'000'000);
  EXPECT_EQ(*ParseDuration("2m"), 120'000'000'000);
  EXPECT_EQ(*ParseDuration("0"), 0);
  EXPECT_EQ(*ParseSize("32K"), 32768);
  EXPECT_EQ(*ParseSize("1.5m"), 1572864);
  EXPECT_EQ(*ParseSize("512"), 512);
  for (const char* bad : {"", "5", "s", "-1s", "nans", "infs", "1e3s", "1,5s", "99999999999999h"}) {
    EXPECT_TRUE(IsMisuse(ParseDuration(bad).status())) << bad;
  }
}

TEST(Units, AreShownWithThreeDigits) {
  EXPECT_EQ(FormatDuration(999), "999 ns");
  EXPECT_EQ(FormatDuration(1'234'567), "1.23 ms");
  EXPECT_EQ(FormatDuration(90'500'000'000), "90.5 s");
  EXPECT_EQ(FormatSize(32768), "32 KiB");
  EXPECT_EQ(FormatCount(1234567), "1,234,567");
  EXPECT_EQ(Plural(1, "sample"), "1 sample");
}

TEST(Text, PrintableEscapesAllThatSteersATerminal) {
  EXPECT_EQ(Printable("naïve 日本"), "naïve 日本");
  EXPECT_EQ(Printable("a\x1b[2J\n\x7f"), R"(a\x1b[2J\x0a\x7f)");
  EXPECT_EQ(Printable("\xc2\x9b"), R"(\xc2\x9b)");                          // a one-character CSI
  EXPECT_EQ(Printable("\xc0\x9b\xed\xa0\x80"), R"(\xc0\x9b\xed\xa0\x80)");  // overlong; surrogate
  EXPECT_EQ(Printable("\xe6\x97"), R"(\xe6\x97)");
  CheckProperty(
      [](const std::string& text) { RC_ASSERT(Printable(Printable(text)) == Printable(text)); });
}

TEST(Text, ShellWordsCanBePasted) {
  EXPECT_EQ(ShellWords({"./a-b", "it's", "", "$x"}), R"(./a-b 'it'\''s' '' '$x')");
}

std::vector<std::string_view> Selected(std::string_view text) {
  const std::vector<PatternCandidate> candidates = {
      {"parse", "", "/bin/shop"},
      {"parse_header", "", "/lib/libhttp.so.1"},
      {"shop::price(int) const", "_ZNK4shop5priceEi", "/bin/shop"},
      {"shop::Map::operator[](int)", "", "/bin/shop"},
      {"shop::Map::operator()(char*)", "", "/bin/shop"},
      {"void shop::sort<int>(int*)", "", "/bin/shop"},
      {"add.constprop.0.isra.0", "", "/bin/shop"},
      {"add.part.0", "", "/bin/shop"},
      {"add.isra.0.cold", "", "/bin/shop"},
      {"memcpy@plt", "", "/bin/shop"}};
  const std::vector<bool> selected =
      Pattern::Parse(text)->Select(candidates, "function").value_or(std::vector<bool>{});
  std::vector<std::string_view> names;
  for (size_t i = 0; i < selected.size(); ++i) {
    if (selected[i]) names.push_back(candidates[i].name);
  }
  return names;
}

TEST(Pattern, IsAnExactNameThenAGlobOrARegex) {
  EXPECT_THAT(Selected("parse"), ElementsAre("parse"));
  EXPECT_THAT(Selected("parse*"), ElementsAre("parse", "parse_header"));
  EXPECT_THAT(Selected("/head/"), ElementsAre("parse_header"));
  EXPECT_THAT(Selected("parse*@libhttp*"), ElementsAre("parse_header"));
  EXPECT_THAT(Selected("/^p/@/bin/*"), ElementsAre("parse"));
  EXPECT_THAT(Selected("parse@libhttp*"), ElementsAre());
  EXPECT_THAT(Selected("memcpy@plt"), ElementsAre("memcpy@plt"));
}

TEST(Pattern, TakesACloneOfAllOfAFunctionAndNoPartOfIt) {
  EXPECT_THAT(Selected("add"), ElementsAre("add.constprop.0.isra.0"));
}

TEST(Pattern, TakesEverySpellingOfACppName) {
  for (const char* spelling : {"shop::price", "shop::price(int) const", "_ZNK4shop5priceEi"}) {
    EXPECT_THAT(Selected(spelling), ElementsAre("shop::price(int) const"));
  }
  EXPECT_THAT(Selected("shop::Map::operator[]"), ElementsAre("shop::Map::operator[](int)"));
  EXPECT_THAT(Selected("shop::Map::operator()"), ElementsAre("shop::Map::operator()(char*)"));
  EXPECT_THAT(Selected("shop::sort<int>"), ElementsAre("void shop::sort<int>(int*)"));
  EXPECT_THAT(Selected("shop::sort"), ElementsAre("void shop::sort<int>(int*)"));
}

TEST(Options, StopAtTheCommandAndTakeNoAbbreviations) {
  std::string output;
  bool quiet = false;
  std::vector<int> pids;
  Options options;
  options.Text("-o,--output", "FILE", "", output);
  options.Flag("-q,--quiet", "", quiet);
  options.Ids("-p", "PID", "", pids, 1);
  const auto parse = [&](const std::vector<std::string>& words) {
    return options.Parse(words, Options::Operands::kEndOptions);
  };
  EXPECT_THAT(*parse({"-qofile", "-p", "3,4", "-p3", "ls", "-o", "x"}),
              ElementsAre("ls", "-o", "x"));
  EXPECT_EQ(output, "file");
  EXPECT_TRUE(quiet);
  EXPECT_THAT(pids, ElementsAre(3, 4));
  EXPECT_THAT(*parse({"--output=a=b", "--", "-q"}), ElementsAre("-q"));
  EXPECT_EQ(output, "a=b");
  EXPECT_THAT(Message(parse({"--out", "x"}).status()), HasSubstr("did you mean --output"));
  EXPECT_THAT(Message(parse({"--quiet=1"}).status()), HasSubstr("takes no value"));
  EXPECT_THAT(Message(parse({"-qz"}).status()), HasSubstr("unknown option -z"));
  EXPECT_THAT(Message(parse({"-o"}).status()), HasSubstr("-o FILE"));
}

}  // namespace
}  // namespace weft::testing
