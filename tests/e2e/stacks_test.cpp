// Whole stacks, on every kind of binary and through every kind of frame.
#include "e2e/weft_test.h"

namespace weft::testing {
namespace {

class Binaries : public WeftTest, public ::testing::WithParamInterface<const char*> {};

TEST_P(Binaries, GiveWholeStacks) {
  if (!HasWorkload(GetParam())) GTEST_SKIP() << "it needs another linker, or another CPU";
  Record({Workload(GetParam()), "0.4"});
  const Stacks stacks = Folded();
  for (const std::string size : {"big", "medium", "small"}) {
    const double leaf = stacks.With(";" + size + "_leaf;");
    EXPECT_GT(leaf, 15) << stacks;
    EXPECT_GE(stacks.With(fmt::format(";main;{0}_top;{0}_mid;{0}_leaf;", size)), leaf - 1)
        << stacks;
  }
  EXPECT_LT(stacks.ShareWith("[truncated]"), 0.02) << stacks;
}

INSTANTIATE_TEST_SUITE_P(Shares, Binaries,
                         ::testing::Values("shares", "shares-nopie", "shares-static",
                                           "shares-static-pie", "shares-lld", "shares-dynsym",
                                           "shares-no-build-id", "shares-debug-frame",
                                           "shares-frame-pointers", "shares-signed",
                                           "shares-signed-debug-frame",
                                           "shares-signed-frame-pointers"));

class Unwinding : public AnyUserTest {};
FOR_BOTH_USERS(Unwinding);

TEST_P(Unwinding, SharesAreRightWithinTwoPoints) {
  Record({Workload("shares"), "2"});
  const Json report = WeftJson({"report"});
  const auto percent = [&](const char* name) {
    return 100 * Row(report["functions"], name)["total_weight"].get<double>() /
           report["weight"].get<double>();
  };
  EXPECT_NEAR(percent("big_leaf"), 60, 2);
  EXPECT_NEAR(percent("medium_leaf"), 30, 2);
  EXPECT_NEAR(percent("small_leaf"), 10, 2);
  EXPECT_NEAR(report["samples"].get<double>(), 2000, 200);
}

TEST_P(Unwinding, PassesThroughSignalFrames) {
  for (const char* program : {"places", "places-signed"}) {
    if (!HasWorkload(program)) continue;
    Record({Workload(program), "signal"});
    const Stacks stacks = Folded();
    EXPECT_GT(stacks.With(";handler;leaf;"), 200) << stacks;
    EXPECT_GE(stacks.With(";main;in_signal;interrupted;"), stacks.With(";handler;leaf;")) << stacks;
  }
}

TEST_P(Unwinding, PassesThroughTheVdso) {
  Record({Workload("places"), "vdso"});
  const Json modules = WeftJson({"report", "--by", "module"})["rows"];
  EXPECT_GT(Row(modules, "[vdso]")["total_samples"], 100) << modules;
  const Stacks stacks = Folded();
  EXPECT_GT(stacks.ShareWith(";main;in_vdso;"), 0.95) << stacks;
}

TEST_P(Unwinding, PassesThroughPltStubs) {
  for (const char* program : {"places", "places-lld", "places-ibt", "places-signed"}) {
    if (!HasWorkload(program)) continue;
    Record({"-F", "4000", Workload(program), "plt"});
    const Stacks stacks = Folded();
    EXPECT_GT(stacks.With(";labs@plt;"), 0) << program << "\n" << stacks;
    EXPECT_EQ(stacks.With(";main;in_plt;labs@plt;"), stacks.With(";labs@plt;")) << stacks;
  }
}

TEST_P(Unwinding, EvaluatesDwarfExpressions) {
  Record({Workload("places"), "realigned"});
  const Stacks stacks = Folded();
  EXPECT_GT(stacks.ShareWith(";main;in_realigned;realigned;leaf;"), 0.95) << stacks;
}

TEST_P(Unwinding, FramelessLeafKeepsItsCallerAmongFramePointers) {
  Record({Workload("places-frame-pointers"), "frameless"});
  const Stacks stacks = Folded();
  EXPECT_GT(stacks.ShareWith(";main;in_frameless;frameless;"), 0.9) << stacks;
  EXPECT_EQ(stacks.With(";main;frameless;"), 0) << stacks;
}

TEST_P(Unwinding, GeneratedCodeIsAGapWithItsCallers) {
  Record({Workload("places"), "generated"});
  const Stacks stacks = Folded();
  EXPECT_GT(stacks.ShareWith(";main;in_generated;[anonymous];leaf;"), 0.95) << stacks;
  EXPECT_GE(GapCount("unknown_code"), stacks.With(";leaf;"));

  Record({Workload("places-frame-pointers"), "generated_leaf"});
  const Stacks frameless = Folded();
  EXPECT_GT(frameless.ShareWith(";[truncated];[anonymous];"), 0.9) << frameless;
  EXPECT_EQ(frameless.With(";main;[anonymous];"), 0) << frameless;
}

TEST_P(Unwinding, CallThatNeverReturnsKeepsItsCallers) {
  for (const char* program : {"places", "places-unoptimised"}) {
    Record({Workload(program), "no_return"});
    const Stacks stacks = Folded();
    EXPECT_GT(stacks.ShareWith(";main;in_no_return;never_returns;leaf;"), 0.95) << stacks;
  }
}

TEST_P(Unwinding, CoroutineHasARootOfItsOwn) {
  Record({Workload("places"), "coroutine"});
  const Stacks stacks = Folded();
  EXPECT_GT(stacks.ShareWith(";coroutine;leaf;"), 0.95) << stacks;
  EXPECT_LT(stacks.ShareWith("[truncated]"), 0.02) << stacks;
}

TEST_P(Unwinding, CodeWithNoWayToUnwindGetsNoGuessedCaller) {
  Record({Workload("shares-no-unwind"), "0.3"});
  const Stacks stacks = Folded();
  EXPECT_GT(stacks.With(";big_leaf;"), 100);
  EXPECT_EQ(stacks.With(";[truncated];big_leaf;") + stacks.With(";big_mid;big_leaf;"),
            stacks.With(";big_leaf;"))
      << stacks;
  EXPECT_EQ(GapCount("truncated_stacks"), stacks.With("[truncated]"));
}

TEST_P(Unwinding, StackDeeperThanTheCopyIsTruncatedAndCounted) {
  std::map<std::string, size_t> depths;
  for (const char* size : {"8K", "64K"}) {
    Record({"--stack-size", size, Workload("deepstack"), "0.2"});
    const Stacks stacks = Folded();
    EXPECT_GT(stacks.With(";deep_burn;"), 100);
    EXPECT_GE(stacks.With(";[truncated];deep_frame;"), stacks.With(";deep_burn;")) << stacks;
    EXPECT_EQ(GapCount("truncated_stacks"), stacks.With("[truncated]"));
    // Some samples have the frames of clock_gettime too.
    depths[size] = SIZE_MAX;
    for (const Json& sample : Events({"--function", "deep_burn"}))
      depths[size] = std::min(depths[size], sample["stack"].size());
  }
  EXPECT_NEAR(depths["8K"], 10, 2);
  EXPECT_NEAR(depths["64K"], 64, 2);
}

TEST_P(Unwinding, RecursionCountsOnceInTotals) {
  Record({Workload("deepstack"), "0.2"});
  const Json report = WeftJson({"report"});
  EXPECT_EQ(Row(report["functions"], "deep_frame")["total_samples"], Folded().With(";deep_frame;"));
}

TEST_P(Unwinding, StockSqliteReachesTheRoot) {
  if (Run({"sqlite3", "-version"}).status != 0) GTEST_SKIP() << "sqlite3 is not installed";
  const Outcome outcome =
      Record({"sqlite3", ":memory:",
              "with recursive n(i) as (select 1 union all select i + 1 from n "
              "where i < 600000) select count(distinct printf('%x', i * 7919)) from n"});
  EXPECT_EQ(outcome.out, "600000\n");
  const Stacks stacks = Folded();
  EXPECT_GT(stacks.ShareWith(";sqlite3_step;sqlite3VdbeExec;"), 0.8) << stacks;
  EXPECT_LE(stacks.ShareWith("[truncated]"), 0.01) << stacks;
}

TEST_F(RootTest, KernelFramesSitOnTheUserStack) {
  Record({Workload("places"), "kernel"});
  const Stacks stacks = Folded();
  EXPECT_GT(stacks.ShareWith(";main;in_kernel;"), 0.95) << stacks;
  EXPECT_GT(stacks.ShareWith(";vfs_read_[k];"), 0.8) << stacks;
  EXPECT_EQ(GapCount("kernel_time"), 0);
}

}  // namespace
}  // namespace weft::testing
