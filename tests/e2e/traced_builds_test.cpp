// Awkward machine code, and flags that change how a function begins or reaches a library.
#include <sys/auxv.h>

#include <set>

#include "base/files.h"
#include "e2e/comparison_test.h"
#include "support/this_cpu.h"

namespace weft::testing {
namespace {

constexpr const char* kBranchProtection =
    kOnX86 ? "-fcf-protection" : "-mbranch-protection=standard";

// On AArch64, -z pac-plt crashes untraced too, as glibc does not sign what it binds. So does
// -z force-bti where the CPU enforces it, if the start files have no landing pads.
Argv ProtectedPlt() {
  constexpr uint64_t kArmEnforcesBti = 1 << 17;
  if (kOnX86) return {kBranchProtection, "-Wl,-z,ibtplt"};
  if ((getauxval(AT_HWCAP2) & kArmEnforcesBti) != 0) return {kBranchProtection, "-no-pie"};
  return {kBranchProtection, "-no-pie", "-Wl,-z,force-bti"};
}

// The parameter is the compiler.
class TracedBuilds : public ComparisonTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    ComparisonTest::SetUp();
    if (!IsSkipped() && !IsInstalled(GetParam())) GTEST_SKIP() << "needs " << GetParam();
  }

  std::vector<std::string> CompileEach(const std::string& source, const Argv& common_flags,
                                       const std::vector<Argv>& variants) const {
    std::vector<Build> builds;
    builds.reserve(variants.size());
    for (const Argv& flags : variants) builds.push_back({GetParam(), common_flags + flags});
    return Compile(source, builds);
  }

  // Each function is counted exactly, or else is one of `may_be_refused` and is listed as refused.
  void CompareShapes(const std::vector<Argv>& variants,
                     const std::set<std::string>& may_be_refused) const {
    for (const std::string& program : CompileEach("code_shapes.c", {}, variants)) {
      Compare({{{"--calls"}, {program}}}, [&](const Outcome& traced) {
        EXPECT_EQ(traced.status, 0);
        ExpectNothingLost();
        const Json functions =
            WeftJson({"list", "functions", "-x", program, "shape_*"})["functions"];
        EXPECT_GE(functions.size(), 18);
        std::map<std::string, int64_t> calls = Calls();
        std::map<std::string, int64_t> endings = Endings();
        for (const Json& function : functions) {
          const std::string name = function["name"];
          const bool traceable = function["traceable"];
          SCOPED_TRACE(function.dump());
          EXPECT_TRUE(traceable || may_be_refused.contains(name));
          EXPECT_EQ(calls[name], traceable ? Stated(traced.out, "calls " + name) : 0);
          // A jump inside a function, if taken for a tail call, would end it early.
          const bool has_tail = name.find("tail") != std::string::npos || name == "shape_forward" ||
                                program.ends_with("-finstrument-functions");
          EXPECT_EQ(endings[name + " return"] + (has_tail ? endings[name + " tail_call"] : 0),
                    calls[name]);
        }
      });
    }
  }
};

TEST_P(TracedBuilds, Unoptimised) { CompareShapes({{"-O0"}, {"-O0", "-fno-pie", "-no-pie"}}, {}); }

TEST_P(TracedBuilds, OptimisedOrHardened) {
  CompareShapes({{"-O2"},
                 {"-O2", "-fno-pie", "-no-pie"},
                 {"-O2", kBranchProtection, "-fstack-protector-all", "-fstack-clash-protection"},
                 {"-O3", "-fno-omit-frame-pointer", "-static-pie"}},
                {"shape_dense_switch"});
}

// With no padding, some entries and exits are smaller than a jump.
TEST_P(TracedBuilds, PackedTight) {
  CompareShapes(
      {{"-Os"}, {"-Os", "-fno-pie", "-no-pie"}, {"-Os", "-fPIC"}},
      {"shape_zero", "shape_same", "shape_forward", "shape_big_switch", "shape_computed_goto"});
}

TEST_P(TracedBuilds, InstrumentedForOtherTracers) {
  CompareShapes({{"-O2", "-pg"},
                 {"-O2", "-pg", kOnX86 ? "-mfentry" : kBranchProtection},
                 {"-O2", "-finstrument-functions"},
                 {"-O2", "-fpatchable-function-entry=5"},
                 {"-O2", "-fpatchable-function-entry=7,2"}},
                {"shape_dense_switch"});
  // A landing pad comes before the no-ops.
  CompareShapes({{"-O2", "-fpatchable-function-entry=3", kBranchProtection}},
                {"shape_dense_switch", "shape_table_of_tails"});
}

// Without symbols, a cold part looks much like a function.
TEST_P(TracedBuilds, StrippedHasTheSameCounts) {
  const std::vector<std::string> programs =
      CompileEach("code_shapes.c", {"-O2", "-fpie", "-pie"}, {{}, {"-s"}});
  const Json functions = WeftJson({"list", "functions", "-x", programs[0]})["functions"];
  Compare({{{"--calls"}, {programs[1]}}}, [&](const Outcome& traced) {
    std::map<std::string, int64_t> calls = Calls();
    std::map<std::string, int64_t> stated;
    for (const Json& function : functions) {
      const std::string name = function["name"];
      const std::string address = function["address"];
      stated[address] = name == "main" ? 1 : Stated(traced.out, "calls " + name);
      // The compiler's own functions, as for AArch64's long double, state nothing.
      if ((!kOnX86 && name.starts_with("__")) || std::ranges::count(kStartUpFunctions, name) != 0)
        calls.erase(fmt::format("{}+{}", BaseName(programs[1]), address));
    }
    EXPECT_GE(calls.size(), 18);
    for (const auto& [place, count] : calls) {
      EXPECT_EQ(count, stated[place.substr(place.rfind('+') + 1)]) << place;
    }
  });
}

TEST_P(TracedBuilds, LibraryCallsAreCountedHoweverTheyAreBound) {
  std::vector<Argv> variants = {{"-Wl,-z,lazy"},
                                {"-Wl,-z,now"},
                                {"-fno-plt"},
                                {"-fno-plt", "-O0"},
                                {"-fno-pie", "-no-pie"},
                                ProtectedPlt(),
                                ProtectedPlt() + Argv{"-Wl,-z,now"}};
  if (IsInstalled("ld.lld")) variants.push_back({"-fuse-ld=lld"});
  const Argv flags = {"-O2", "-fno-builtin", "-U_FORTIFY_SOURCE", "-lm"};
  std::vector<Trial> trials;
  for (const std::string& program : CompileEach("library_calls.c", flags, variants)) {
    trials.push_back({{"--calls", "--libcalls"}, {program}});
  }
  CompareWithExactCounts(trials);
}

INSTANTIATE_TEST_SUITE_P(By, TracedBuilds, ::testing::Values("gcc", "clang"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace weft::testing
