// Programs from csmith print the same traced as untraced. WEFT_TEST_PROGRAMS says how many.
#include <sys/time.h>

#include <csignal>

#include "base/text.h"
#include "e2e/trace_test.h"
#include "hostile/hostile_test.h"

namespace weft::testing {
namespace {

class GeneratedPrograms : public TraceTest {
 protected:
  void SetUp() override {
    TraceTest::SetUp();
    if (IsSkipped()) return;
    if (Run({"csmith", "--version"}).status != 0 || Run({"clang", "--version"}).status != 0) {
      GTEST_SKIP() << "needs csmith and clang";
    }
  }

  // Nothing if it runs for long or crashes, as some do. With an argument, it prints a line for
  // each call of transparent_crc.
  std::optional<Outcome> RunUntraced() const {
    Launch brief = launch;
    brief.before_exec = [] {
      const itimerval limit{.it_value = {.tv_usec = 50'000}};
      setitimer(ITIMER_VIRTUAL, &limit, nullptr);
    };
    const Outcome outcome = Child({"./program", "1"}, brief).Finish();
    return outcome.status == 128 + SIGVTALRM || outcome.status == 128 + SIGSEGV
               ? std::nullopt
               : std::optional(outcome);
  }

  // Returns how many calls of the generated functions were traced.
  int64_t ExpectSameWhenTraced(const Outcome& untraced, bool inlines) const {
    EXPECT_EQ(untraced.status, 0);
    EXPECT_THAT(untraced.out, HasSubstr("checksum = "));
    EXPECT_EQ(Trace({"--calls", "--libcalls", "./program", "1"}).out, untraced.out);
    std::map<std::string, int64_t> calls;
    for (const auto& [name, count] : Calls()) {
      calls[name.starts_with("func_") ? "func" : name.substr(0, name.find_first_of(". "))] += count;
    }
    EXPECT_EQ(calls["main"], 1);
    const std::vector<std::string_view> lines = Split(Trim(untraced.out), '\n');
    EXPECT_EQ(calls["printf"] + calls["__printf_chk"], lines.size());
    const auto is_of_hash = [](std::string_view line) { return line.starts_with("...checksum"); };
    if (!inlines) {
      EXPECT_EQ(calls["transparent_crc"], std::ranges::count_if(lines, is_of_hash));
    }
    return calls["func"];
  }
};

TEST_F(GeneratedPrograms, PrintTheSameChecksumsWhenTraced) {
  constexpr std::array kLevels = {"-O0", "-O1", "-O2", "-O3", "-Os"};
  const int wanted = CountFromEnvironment("WEFT_TEST_PROGRAMS", 10);
  int64_t generated_calls = 0;
  int seed = 0;
  for (int compared = 0; compared < wanted;) {
    ASSERT_LT(++seed, (2 * wanted) + 10) << "too few of them end";
    // Every 20 have each compiler at each level, with inlining and without.
    const bool inlines = compared % 4 >= 2;
    const std::string making = fmt::format(
        "csmith --seed {} --max-funcs 6 --max-block-depth 3 -o program.c; "
        "{} {} {} -w -I/usr/include/csmith program.c -o program",
        seed, compared % 2 == 0 ? "cc" : "clang", kLevels[compared % kLevels.size()],
        inlines ? "" : "-fno-inline");
    SCOPED_TRACE(making);
    Shell(making);
    const std::optional<Outcome> untraced = RunUntraced();
    if (!untraced) continue;
    generated_calls += ExpectSameWhenTraced(*untraced, inlines);
    ++compared;
  }
  EXPECT_GT(generated_calls, wanted / 2);
  fmt::print("{} programs of {} seeds, with {} calls of generated functions\n", wanted, seed,
             generated_calls);
}

}  // namespace
}  // namespace weft::testing
