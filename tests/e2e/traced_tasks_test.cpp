// Threads, processes and libraries that come and go while they are traced.
#include "e2e/comparison_test.h"

namespace weft::testing {
namespace {

// The parameter is the workload's first argument.
class ModeTest : public ComparisonTest, public ::testing::WithParamInterface<std::string> {};

std::string ModeName(const ::testing::TestParamInfo<std::string>& info) { return info.param; }

using ThreadLives = ModeTest;

TEST_P(ThreadLives, AreCountedExactly) {
  const Argv command = {Workload("thread_lives"), GetParam()};
  Compare({{{"--calls"}, command}, {{"--calls=*@*", "--ring-size", "64K"}, command}},
          [&](const Outcome& traced) {
            EXPECT_EQ(traced.status, 0);
            ExpectStatedCalls(traced.out);
            // A cancellation, like the end of the process, may come in the middle of an event.
            if (GetParam() != "cancel" && GetParam() != "parked" && GetParam() != "brief") {
              ExpectNothingLost();
            }
          });
}

INSTANTIATE_TEST_SUITE_P(When, ThreadLives,
                         ::testing::Values("brief", "crowd", "cancel", "orphans", "parked"),
                         ModeName);

using ProcessBirths = ModeTest;

TEST_P(ProcessBirths, AreFollowed) {
  const Argv command = {Workload("process_births"), GetParam()};
  CompareWithExactCounts({{{"--calls"}, command}});
  GiveUpRoot();
  CompareWithExactCounts(
      {{{"--calls", "--libcalls", "--calls=/fork|clone|spawn|exec/@libc.so*", "--ring-size", "64K"},
        command}});
}

INSTANTIATE_TEST_SUITE_P(By, ProcessBirths,
                         ::testing::Values("raw_fork", "raw_clone", "clone_copy", "clone_shared",
                                           "fork_in_threads", "fork_in_handler", "fork_many",
                                           "vfork_and_call", "spawn_in_threads", "through_shell",
                                           "exec_in_thread", "exec_after_leader", "exec_open_file",
                                           "exec_memory_file", "exec_raw", "exec_failing"),
                         ModeName);

using LibraryLoads = ModeTest;

TEST_P(LibraryLoads, ArePatchedBeforeTheyRun) {
  const Argv command = {
      Workload("library_loads"), GetParam(), Workload("loaded.so"),
      Workload(GetParam() == "failing" ? "loaded-broken.so" : "loaded-unoptimised.so")};
  GiveUpRoot();
  // The second traces the loader as well, while it is at work.
  Compare({{{"--calls", "--calls=*@loaded*"}, command},
           {{"--calls", "--calls=*@loaded*", "--calls=*@ld-linux*"}, command}},
          [&](const Outcome& traced) {
            EXPECT_EQ(traced.status, 0);
            ExpectStatedCalls(traced.out + traced.err);
            ExpectNothingLost();
            std::map<std::string, int64_t> calls = Calls();
            EXPECT_GT(calls["load_constructor"], 0);
            EXPECT_EQ(calls["load_resolver"] + calls["load_chosen"],
                      Stated(traced.err, "resolved"));
          });
}

INSTANTIATE_TEST_SUITE_P(When, LibraryLoads,
                         ::testing::Values("loop", "threads", "namespaces", "nested", "forked",
                                           "failing"),
                         ModeName);

}  // namespace
}  // namespace weft::testing
