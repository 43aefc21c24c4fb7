// Attaching to processes whose tasks are not plain threads that wait or run.
#include <sched.h>
#include <sys/prctl.h>

#include <chrono>
#include <thread>

#include "e2e/attach_fixture.h"

namespace weft::testing {
namespace {

class UnusualTasks : public AttachTest {
 protected:
  Obeying Begin(const char* mode) { return {{Workload("unusual_tasks"), mode}, launch}; }

  // False if it says that this machine lacks what it needs.
  static bool EndsSound(Obeying& target) {
    const Outcome outcome = target.child().Finish();
    if (outcome.status == 77) return false;
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out, fmt::format("ready {}\nsound\n", target.pid()));
    return true;
  }
};
FOR_BOTH_USERS(UnusualTasks);

TEST_P(UnusualTasks, TheKernelsOwnThreadsAreLeftRunning) {
  Obeying target = Begin("uring");
  const auto code = ReadOnlyMemory(target.pid());
  for (int i = 0; i < 2; ++i) Cycle(target.pid(), {"--calls"}, "100ms");
  EXPECT_EQ(CountChangedBytes(target.pid(), code), 0);
  if (!EndsSound(target)) GTEST_SKIP() << "needs io_uring";
  EXPECT_GT(Calls()["unusual_step"], 0);
  for (const Json& event : Events()) {
    if (event["type"] != "pause") continue;
    EXPECT_EQ(event["fields"]["threads"], 1);
  }
}

TEST_P(UnusualTasks, AChildThatSharesItsMemoryIsStoppedAndTracedToo) {
  if (IsHeldByYama()) GTEST_SKIP() << "Yama lets only root attach to a forked child";
  Obeying target = Begin("clone");
  const auto code = ReadOnlyMemory(target.pid());
  for (int i = 0; i < 4; ++i) Cycle(target.pid(), {"--calls", "--lossy"}, "20ms");
  EXPECT_GT(Calls()["unusual_step"], 100);
  EXPECT_EQ(CountChangedBytes(target.pid(), code), 0);
  EXPECT_TRUE(EndsSound(target));
}

// Keeps all else off CPU 1 from before `recorder` is told to leave until well into its stop.
void StarveDuringDetach(int target, Child& recorder) {
  cpu_set_t cpus{};
  CPU_SET(1, &cpus);
  const sched_param real_time{.sched_priority = 1};
  ASSERT_EQ(sched_setaffinity(0, sizeof cpus, &cpus), 0);
  ASSERT_EQ(sched_setscheduler(0, SCHED_FIFO, &real_time), 0);
  recorder.Signal(SIGINT);
  using Clock = std::chrono::steady_clock;
  auto end = Clock::now() + std::chrono::seconds(5);
  while (Clock::now() < end) {
    if (ProcFile(target, "status").find("TracerPid:\t0") != std::string::npos) continue;
    end = std::min(end, Clock::now() + std::chrono::milliseconds(500));
  }
}

TEST_P(UnusualTasks, AThreadThatWaitsForACpuIsAwaitedInOneStop) {
  if (Child({"taskset", "-c", "1", "chrt", "-f", "1", "taskset", "-c", "0", "true"}, {})
          .Finish()
          .status != 0) {
    GTEST_SKIP() << "needs two CPUs, and real-time priority";
  }
  Obeying target = Begin("plain");
  const auto recorder = Attach(target.pid(), {"--calls=unusual_step"});
  Shell(fmt::format("taskset -apc 1 {}; taskset -apc 0 {}", target.pid(), recorder->pid()));
  std::thread(StarveDuringDetach, target.pid(), std::ref(*recorder)).join();
  EXPECT_EQ(recorder->Finish().status, 0);
  EXPECT_TRUE(EndsSound(target));
  std::vector<Json> pauses = Events();
  std::erase_if(pauses, [](const Json& event) { return event["type"] != "pause"; });
  ASSERT_EQ(pauses.size(), 3);
  EXPECT_GT(pauses.back()["fields"]["duration_ns"], 400'000'000) << pauses.back();
}

TEST_P(UnusualTasks, QueuedSignalsKeepTheirOrder) {
  Obeying target = Begin("queue");
  for (int i = 0; i < 25; ++i) Cycle(target.pid(), {"--calls=unusual_step@unusual_tasks"}, "1ms");
  EXPECT_TRUE(EndsSound(target));
}

TEST_P(UnusualTasks, ARestartableSequenceIsAborted) {
  Obeying target = Begin("rseq");
  const Argv options = {"--calls=unusual_step", "--duration=1ms", "-p",
                        std::to_string(target.pid())};
  std::vector<int> statuses(4);
  for (int& status : statuses) status = Run(Tracer(options)).status;
  if (!EndsSound(target)) GTEST_SKIP() << "needs rseq";
  EXPECT_THAT(statuses, ::testing::Each(0));
}

TEST_P(UnusualTasks, WhatShowsOnlyInTheStopIsRefusedWithNoChange) {
  for (const auto& [mode, cause, remedy] : {std::array{"no-tsc", "cycle counter", "--sample"},
                                            std::array{"no-files", "memfd_create", "limits"}}) {
    // AArch64 has that setting since Linux 6.12.
    if (int setting = 0; mode == std::string("no-tsc") && prctl(PR_GET_TSC, &setting) != 0)
      continue;
    Obeying target = Begin(mode);
    const std::string maps = ProcFile(target.pid(), "maps");
    ExpectOneMessage(Run(Tracer({"--calls", "-p", std::to_string(target.pid())})), 125, cause,
                     remedy);
    EXPECT_EQ(ProcFile(target.pid(), "maps"), maps);
    EXPECT_TRUE(EndsSound(target));
  }
}

TEST_P(UnusualTasks, MemoryThatTakesALibrarysPlaceIsLeftAlone) {
  Obeying target({Workload("unusual_tasks"), "unload", Workload("plugin-alpha.so")}, launch);
  for (int i = 0; i < 20; ++i) Cycle(target.pid(), {"--calls=*@plugin-alpha.so"}, "1ms");
  EXPECT_TRUE(EndsSound(target));
}

TEST_P(UnusualTasks, OneThatKeepsExecingIsTracedOrRefused) {
  Obeying target = Begin("exec");
  for (int i = 0; i < 6; ++i) {
    const Outcome outcome =
        Run(Tracer({"--calls", "--duration=10ms", "-p", std::to_string(target.pid())}));
    if (outcome.status != 0)
      ExpectOneMessage(outcome, 125, "keeps replacing", "once it has settled");
  }
  EXPECT_TRUE(EndsSound(target));
}

}  // namespace
}  // namespace weft::testing
