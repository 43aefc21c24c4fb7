// How the calls of real recordings nest and end.
#include <csignal>

#include "e2e/comparison_test.h"

namespace weft::testing {
namespace {

using ::testing::IsSupersetOf;
using ::testing::Pair;
using Tally = std::map<std::string, int64_t>;

class CallPairing : public ComparisonTest {
 protected:
  std::string Replay() const { return Weft({"replay"}).out; }
};

TEST_F(CallPairing, FramesLeftByAnExceptionAreUnwound) {
  Trace({"--calls", "--", Workload("exceptions")});
  EXPECT_THAT(Endings(),
              IsSupersetOf({Pair("exc_thrower unwound", 500), Pair("exc_thrower return", 500),
                            Pair("exc_middle unwound", 500), Pair("exc_rethrower unwound", 500),
                            Pair("exc_outer unwound", 500), Pair("exc_cleanup return", 2000),
                            Pair("main return", 1)}));
  EXPECT_THAT(CallPaths(),
              IsSupersetOf({Pair("main;exc_after", 1000),
                            Pair("main;exc_outer;exc_rethrower;exc_middle;exc_thrower", 1000)}));
  EXPECT_THAT(Replay(), HasSubstr("exc_thrower  [unwound]"));
}

TEST_F(CallPairing, FramesLeftByLongjmpAreUnwound) {
  Trace({"--calls", "--", Workload("longjmp")});
  EXPECT_EQ(Endings(), (Tally{{"jump_descend unwound", 5000},
                              {"jump_leap unwound", 1000},
                              {"jump_landed return", 1000},
                              {"jump_round return", 1000},
                              {"main return", 1}}));
  EXPECT_EQ(CallPaths()["main;jump_round;jump_landed"], 1000);
}

TEST_F(CallPairing, TailCallsAreMarkedAndDoNotNest) {
  Trace({"--calls", "--", Workload("tailcalls")});
  EXPECT_EQ(Endings(), (Tally{{"tail_first tail_call", 1000},
                              {"tail_second tail_call", 1000},
                              {"tail_last return", 1000},
                              {"tail_ping tail_call", 10000},
                              {"tail_pong tail_call", 10000},
                              {"tail_ping return", 1},
                              {"main return", 1}}));
  EXPECT_EQ(CallPaths()["main;tail_pong"], 10000);
  EXPECT_THAT(Replay(), HasSubstr("tail_first  [tail call]"));
}

TEST_F(CallPairing, ADeathEndsTheOpenCalls) {
  const std::map<std::string, int> statuses = {
      {"segv", 128 + SIGSEGV}, {"abort", 128 + SIGABRT}, {"kill", 128 + SIGKILL}, {"_exit", 7}};
  for (const auto& [how, status] : statuses) {
    SCOPED_TRACE(how);
    EXPECT_EQ(Run(Tracer({"--calls", "--", Workload("crash"), how, "500"})).status, status);
    const std::string ending = status == 7 ? "exited" : "killed";
    EXPECT_EQ(
        Endings(),
        (Tally{{"crash_step return", 500}, {"crash_now " + ending, 1}, {"main " + ending, 1}}));
    EXPECT_EQ(CallPaths(), (Tally{{"main", 1}, {"main;crash_step", 500}, {"main;crash_now", 1}}));
    EXPECT_EQ(Replay().find("crash_now  [killed]") != std::string::npos, status != 7);
  }
}

TEST_F(CallPairing, CoroutinesKeepTheirFramesWhileSuspended) {
  Trace({"--calls", "--", Workload("coroutines")});
  EXPECT_EQ(Endings(), (Tally{{"coro_body return", 4},
                              {"coro_nest return", 2500},
                              {"coro_yield return", 1000},
                              {"coro_resume return", 1004},
                              {"main return", 1}}));
  EXPECT_EQ(CallPaths()["main;coro_resume;coro_body;coro_nest"], 1000);
}

TEST_F(CallPairing, DeepRecursionReturnsAllTheWay) {
  Trace({"--calls", "--", Workload("recursion")});
  EXPECT_EQ(Endings(), (Tally{{"recurse_down return", 50000},
                              {"recurse_bottom return", 1},
                              {"recurse_after return", 1},
                              {"main return", 1}}));
  const Json functions = WeftJson({"report"})["functions"];
  EXPECT_LE(Row(functions, "recurse_down")["total_ns"], Row(functions, "main")["total_ns"]);
}

TEST_F(CallPairing, ExitAndCancellationUnwindAThread) {
  Trace({"--calls", "--", Workload("threads")});
  EXPECT_THAT(
      Endings(),
      IsSupersetOf({Pair("thread_quit unwound", 500), Pair("thread_wait unwound", 500),
                    Pair("thread_work return", 20000), Pair("thread_guard_done return", 2000)}));
  EXPECT_EQ(CallPaths()["thread_body;thread_work"], 20000);
}

TEST_F(CallPairing, AHandlerOnAnotherStackNestsInWhatItInterrupts) {
  const Outcome traced = Trace({"--calls=storm_*", "--", Workload("signal_storm"), "alternate"});
  Tally paths = CallPaths();
  EXPECT_EQ(paths["storm_loop;storm_work"], Stated(traced.err, "calls storm_work"));
  EXPECT_EQ(paths["storm_loop;storm_handler"] + paths["storm_loop;storm_work;storm_handler"],
            Stated(traced.err, "calls storm_handler"));
}

TEST_F(CallPairing, LibrariesNestWithTheProgram) {
  Trace({"--calls=*@*", "--", Workload("exceptions")});
  int64_t under_main = 0;
  for (const auto& [path, calls] : CallPaths()) {
    if (path.ends_with(";main;exc_after")) under_main += calls;
  }
  EXPECT_EQ(under_main, 1000);
}

}  // namespace
}  // namespace weft::testing
