// Programs that state their own calls, built and traced in many ways.
#include <csignal>

#include "e2e/comparison_test.h"

namespace weft::testing {
namespace {

struct Subject {
  std::string source;
  Argv arguments;
  int status = 0;

  std::string name() const { return source.substr(0, source.find('.')); }
};

void PrintTo(const Subject& subject, std::ostream* out) { *out << subject.source; }

std::vector<Subject> MatrixSubjects() {
  return {
      {"backtrace.c"},
      {"blocked.c"},
      {"callbench.c", {"100000"}},
      {"closefds.c"},
      {"coroutines.c"},
      {"crash.c", {"segv"}, 128 + SIGSEGV},
      {"daemonize.c"},
      {"deepstack.c", {"0.01"}},
      {"dlopen.c"},
      {"exceptions.cpp"},
      {"forkexec.c"},
      {"latecomers.c", {"0.1"}},
      {"longjmp.c"},
      {"recursion.c"},
      {"registers.c"},
      {"shares.c", {"0.01"}},
      {"signals.c"},
      {"spike.c"},
      {"tailcalls.c"},
      {"threads.cpp"},
  };
}

class CallMatrix : public ComparisonTest, public ::testing::WithParamInterface<Subject> {
 protected:
  void SetUp() override {
    ComparisonTest::SetUp();
    if (!IsSkipped() && !IsInstalled("gcc")) GTEST_SKIP() << "needs gcc";
  }

  void TraceEachBuildBy(const std::string& compiler) {
    std::vector<Build> builds;
    for (const char* level : {"-O0", "-O2", "-Os"}) {
      builds.push_back({compiler, {level, "-fpie", "-pie"}});
      builds.push_back({compiler, {level, "-fno-pie", "-no-pie"}});
    }
    const std::vector<std::string> programs = Compile(GetParam().source, builds);
    std::vector<Trial> trials;
    for (size_t i = 0; i < builds.size(); ++i) {
      if (i % 2 == 0) BuildPlugins({compiler, {builds[i].flags[0]}});
      trials.push_back(TrialOf(programs[i], {"--calls"}));
    }
    CompareAll(trials);
  }

  void BuildPlugins(const Build& like) {
    if (GetParam().name() != "dlopen") return;
    const Argv flags = like.flags + Argv{"-shared", "-fPIC"};
    plugins_ = Compile("dlopen.c", {{like.compiler, flags + Argv{"-DPLUGIN"}},
                                    {like.compiler, flags + Argv{"-DPLUGIN=2"}}});
  }

  Trial TrialOf(const std::string& program, Argv options) const {
    if (!plugins_.empty()) options.emplace_back("--calls=*@*PLUGIN*");
    return {options, Argv{program} + GetParam().arguments + plugins_};
  }

  void CompareAll(const std::vector<Trial>& trials) const {
    Compare(trials, [&](const Outcome& traced) {
      EXPECT_EQ(traced.status, GetParam().status);
      ExpectNothingLost();
      if (GetParam().name() != "latecomers") return ExpectStatedCalls(traced.out + traced.err);
      // It prints no counts, as most depend on the time.
      std::map<std::string, int64_t> calls = Calls();
      EXPECT_EQ(calls["burn_early_thread"], 3);
      EXPECT_EQ(calls["burn_early_child"], 1);
      EXPECT_EQ(calls["burn_late_thread"], calls["burn_late_child"]);
      EXPECT_EQ(calls["burn_main_thread"], calls["burn_main_child"]);
    });
  }

 private:
  Argv plugins_;
};

TEST_P(CallMatrix, BuiltByGcc) { TraceEachBuildBy("gcc"); }

TEST_P(CallMatrix, BuiltByClang) {
  if (!IsInstalled("clang")) GTEST_SKIP() << "needs clang";
  TraceEachBuildBy("clang");
}

TEST_P(CallMatrix, TracedInOtherWaysByAnOrdinaryUser) {
  const std::vector<std::string> programs =
      Compile(GetParam().source, {{"gcc", {"-O2"}}, {"gcc", {"-O2", "-static"}}});
  BuildPlugins({"gcc", {"-O2"}});
  GiveUpRoot();
  CompareAll({
      TrialOf(programs[0], {"--calls=*@*"}),
      TrialOf(programs[0], {"--calls", "--libcalls"}),
      TrialOf(programs[0], {"--calls", "--clock", "monotonic"}),
      TrialOf(programs[0], {"--calls", "--ring-size", "16K"}),
      TrialOf(programs[1], {"--calls"}),
  });
}

INSTANTIATE_TEST_SUITE_P(Of, CallMatrix, ::testing::ValuesIn(MatrixSubjects()),
                         [](const auto& test) { return test.param.name(); });

}  // namespace
}  // namespace weft::testing
