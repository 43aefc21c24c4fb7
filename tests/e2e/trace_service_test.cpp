// A traced service, when it is signalled, and when its recorder is in trouble.
#include <sys/resource.h>
#include <sys/syscall.h>

#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "e2e/attach_fixture.h"

namespace weft::testing {
namespace {

int ReadyPid(Child& child) { return ParseInteger<int>(child.AwaitOut("ready ")).value_or(-1); }

void StopAllThreads(const Child& child) {
  child.Signal(SIGSTOP);
  EXPECT_TRUE(Eventually([&] {
    return std::ranges::all_of(
        ListDirectory(fmt::format("/proc/{}/task", child.pid())), [&](const std::string& tid) {
          return ProcFile(child.pid(), fmt::format("task/{}/status", tid)).find("(stopped)") !=
                 std::string::npos;
        });
  }));
}

class TracedService : public AnyUserTraceTest {
 protected:
  // Those that run this test's own copy of weft.
  std::vector<int> WeftProcesses() const {
    std::vector<int> pids;
    for (const std::string& name : ListDirectory("/proc")) {
      std::error_code ignored;
      const std::optional<int> pid = ParseInteger<int>(name);
      if (pid && std::filesystem::read_symlink("/proc/" + name + "/exe", ignored) == weft) {
        pids.push_back(*pid);
      }
    }
    return pids;
  }

  void ExpectOneTermAndTheShutdown(Child& recorder) {
    recorder.AwaitOut("TERM");
    SleepMs(400);  // for a second one
    const Outcome outcome = recorder.Finish();
    EXPECT_EQ(outcome.status, 3) << outcome.err;
    EXPECT_EQ(outcome.out.substr(outcome.out.find('\n') + 1), "TERM\n");
    std::map<std::string, int64_t> calls = Calls();
    EXPECT_EQ(calls["report"], 1);
    EXPECT_EQ(calls["shutdown_work"], 1);
    EXPECT_EQ(Info()["complete"], true);
  }
};
FOR_BOTH_USERS(TracedService);

TEST_P(TracedService, TermToTheGroupArrivesOnce) {
  Child recorder = Start(Tracer({"--calls", Workload("count_signals")}));
  recorder.AwaitOut("ready");
  recorder.SignalGroup(SIGTERM);
  ExpectOneTermAndTheShutdown(recorder);
}

TEST_P(TracedService, TermToWeftAloneArrivesOnce) {
  Child recorder = Start(Tracer({"--calls", Workload("count_signals")}));
  recorder.AwaitOut("ready");
  recorder.Signal(SIGTERM);
  ExpectOneTermAndTheShutdown(recorder);
}

TEST_P(TracedService, ExecGivesTheCommandWeftsPidAndNoChild) {
  Child service = Start(Tracer({"--calls", "--exec", Workload("count_signals")}));
  EXPECT_EQ(ReadyPid(service), service.pid());
  EXPECT_EQ(ProcFile(service.pid(), fmt::format("task/{}/children", service.pid())), "");
  EXPECT_THAT(ProcFile(service.pid(), "status"), HasSubstr("TracerPid:\t0\n"));
  // As systemd stops a unit: each of its processes gets the signal.
  const std::vector<int> recorders = WeftProcesses();
  ASSERT_EQ(recorders.size(), 1);
  service.Signal(SIGTERM);
  kill(recorders.front(), SIGTERM);
  ExpectOneTermAndTheShutdown(service);
  EXPECT_TRUE(Eventually([&] { return WeftProcesses().empty(); }));
}

TEST_P(TracedService, ExecFailsAsWeftDoesWithoutIt) {
  const std::string program = Workload("recursion");
  ExpectOneMessage(Run(Tracer({"--exec", "--calls=recurse_dwon", program})), 125, "recurse_down",
                   "--pending");
  ExpectOneMessage(Run(Tracer({"--exec", "--calls", "-o", "nowhere/out", program})), 125,
                   "nowhere/out", "-o");
  ExpectOneMessage(Run(Tracer({"--exec", "--calls", "no-such-program"})), 127, "not found", "path");
  EXPECT_THAT(scratch.List(), ::testing::ElementsAre("bin"));
}

TEST_P(TracedService, ExecFollowsADaemon) {
  ExpectStatedCalls(Trace({"--calls", "--exec", Workload("daemonize")}).out);
}

TEST_P(TracedService, TheProgramOutlivesAKilledRecorder) {
  Child recorder =
      Start(Tracer({"--calls", "--calls=plugin_alpha", "--pending", Workload("obedient")}));
  const int pid = ReadyPid(recorder);
  recorder.Type("work 1000\n");
  ASSERT_TRUE(Eventually([&] { return Info()["counts"].value("calls", 0) > 1000; }));
  recorder.Signal(SIGKILL);
  recorder.AwaitExit();
  recorder.Type(fmt::format("work 3000000\nload {}\nrun {}\n", Workload("plugin-alpha.so"),
                            Workload("recursion")));
  recorder.AwaitOut("done 4");
  EXPECT_THAT(ProcFile(pid, "status"), HasSubstr("TracerPid:\t0\n"));
  EXPECT_EQ(ListDirectory(fmt::format("/proc/{}/fd", pid)).size(), 3);
  const Outcome outcome = recorder.Finish();
  EXPECT_THAT(outcome.out, HasSubstr("calls recurse_down 50000\n"));
  EXPECT_THAT(outcome.out, HasSubstr("calls obedient_step 3001000\n"));

  EXPECT_EQ(Calls()["obedient_step"], 1000);
  EXPECT_EQ(Info()["complete"], false);
  EXPECT_TRUE(Eventually([&] { return WeftProcesses().empty(); }));
  EXPECT_THAT(scratch.List(), ::testing::UnorderedElementsAre("bin", "weft.data"));
}

TEST_P(TracedService, AStoppedRecorderCostsOnlyWhatItsGapsSay) {
  constexpr int kSteps = 1'000'000;
  Child recorder =
      Start(Tracer({"--calls", "--calls=plugin_alpha", "--pending", Workload("obedient")}));
  recorder.AwaitOut("ready");
  StopAllThreads(recorder);
  recorder.Type(fmt::format("work {}\nload {}\nrun {}\n", kSteps, Workload("plugin-alpha.so"),
                            Workload("recursion")));
  recorder.AwaitOut("done 3");
  recorder.Signal(SIGCONT);
  ASSERT_TRUE(Eventually([&] { return GapCount("lost_events") > 0; }));
  recorder.Type("nest\n");
  EXPECT_EQ(recorder.Finish().status, 4);

  std::map<std::string, int64_t> calls = Calls();
  EXPECT_NEAR(calls["obedient_step"] + (GapCount("lost_events") / 2), kSteps, 0.5);
  EXPECT_EQ(calls["inner_part"], 3);
  EXPECT_GT(GapCount("waited"), 1e6);
  EXPECT_THAT(GapText("unfollowed_tasks"), HasSubstr("execs not followed"));
  EXPECT_THAT(GapText("untraced_modules"), HasSubstr("libraries missed"));
}

TEST_P(TracedService, AThreadWaitsOutABriefStandstillAndLosesNothing) {
  Child recorder = Start(Tracer({"--calls", Workload("obedient")}));
  const int pid = ReadyPid(recorder);
  StopAllThreads(recorder);
  recorder.Type("work 500000\n");
  EXPECT_TRUE(Eventually([&] {
    // Yama may hide the one, and a kernel without symbols the other.
    return ProcFile(pid, "syscall").starts_with(fmt::format("{} ", SYS_futex)) ||
           ProcFile(pid, "wchan").starts_with("futex");
  }));
  SleepMs(100);
  recorder.Signal(SIGCONT);
  ExpectStatedCalls(recorder.Finish().out);
  EXPECT_EQ(GapCount("lost_events"), 0);
  EXPECT_GE(GapCount("waited"), 100'000);
}

TEST_P(TracedService, LossyCountsWhatItDropsAndNeverWaits) {
  Child recorder =
      Start(Tracer({"--calls", "--lossy", "--ring-size", "16K", Workload("obedient")}));
  recorder.AwaitOut("ready");
  StopAllThreads(recorder);
  recorder.Type("work 500000\n");
  recorder.AwaitOut("done 1");
  recorder.Signal(SIGCONT);
  ASSERT_TRUE(Eventually([&] { return GapCount("lost_events") > 0; }));
  EXPECT_EQ(recorder.Finish().status, 4);
  EXPECT_NEAR(Calls()["obedient_step"] + (GapCount("lost_events") / 2), 500'000, 0.5);
  EXPECT_EQ(GapCount("waited"), 0);
}

TEST_P(TracedService, TheProgramRunsOnAfterTheDuration) {
  Child recorder = Start(Tracer({"--calls", "--duration", "200ms", Workload("obedient")}));
  recorder.AwaitOut("ready");
  EXPECT_EQ(recorder.AwaitExit(), 0);
  recorder.Type(fmt::format("work 3000000\nrun {}\n", Workload("recursion")));
  const Outcome outcome = recorder.Finish();
  EXPECT_THAT(outcome.out, HasSubstr("calls obedient_step 3000000\n"));
  EXPECT_THAT(outcome.err, HasSubstr("leaving"));
  EXPECT_THAT(Calls(), ::testing::ElementsAre(::testing::Pair("main", 1)));
  EXPECT_EQ(Info()["complete"], true);
}

TEST_P(TracedService, RingsGoToLaterThreads) {
  Child recorder = Start(Tracer({"--calls", "--ring-size", "64K", Workload("obedient")}));
  const int pid = ReadyPid(recorder);
  // Each fills a ring of its own twice over.
  recorder.Type("threads 300\n");
  recorder.AwaitOut("done 1");
  const std::string status = ProcFile(pid, "status");
  std::string_view shared_kib = std::string_view(status).substr(status.find("RssShmem:") + 9);
  EXPECT_LT(ParseInteger<int>(TakeWord(shared_kib)).value_or(INT_MAX), 30 * 64);
  ExpectStatedCalls(recorder.Finish().out);
}

TEST_P(TracedService, TheLastCallsOfAKilledProgramAreKept) {
  Child recorder = Start(Tracer({"--calls", Workload("obedient")}));
  const int pid = ReadyPid(recorder);
  recorder.Type("work 12345\n");
  recorder.AwaitOut("done 1");
  kill(pid, SIGKILL);
  EXPECT_EQ(recorder.AwaitExit(), 128 + SIGKILL);
  EXPECT_EQ(Calls()["obedient_step"], 12345);
  EXPECT_EQ(Info()["complete"], true);
}

TEST_P(TracedService, TheProgramOutlivesALimitOnTheFilesSize) {
  launch.before_exec = [] {
    const rlimit limit{256 << 10, 256 << 10};
    setrlimit(RLIMIT_FSIZE, &limit);
  };
  const Outcome outcome = Run(Tracer({"--calls", Workload("callbench"), "30000000"}));
  EXPECT_EQ(outcome.status, 125);
  EXPECT_EQ(outcome.out, "calls bench_leaf 30000000\n");
  EXPECT_THAT(outcome.err, HasSubstr("cannot write weft.data"));
  EXPECT_GT(Calls()["bench_leaf"], 0);
}

using TracedOnSmallDisk = RootTraceTest;

TEST_F(TracedOnSmallDisk, TheProgramOutlivesAFullDisk) {
  if (Run({"unshare", "-m", "true"}).status != 0) GTEST_SKIP() << "needs a mount namespace";
  const Outcome outcome =
      Run({"unshare", "-m", "sh", "-c",
           fmt::format("mkdir disk; mount -t tmpfs -o size=256k none disk; {} record --calls -o "
                       "disk/out {} 30000000; echo status $?; ls disk; cp disk/out weft.data",
                       weft, Workload("callbench"))});
  EXPECT_EQ(outcome.out, "calls bench_leaf 30000000\nstatus 125\nout\n");
  EXPECT_THAT(outcome.err, HasSubstr("No space left"));
  EXPECT_GT(Calls()["bench_leaf"], 0);
}

}  // namespace
}  // namespace weft::testing
