// --off-cpu: every thread's whole time, for both kinds of user and in every reader.
#include <sys/syscall.h>

#include <csignal>
#include <set>

#include "base/files.h"
#include "e2e/export_fixture.h"
#include "support/this_cpu.h"

namespace weft::testing {
namespace {

constexpr double kMs = 1e6;

template <typename Fixture>
class WithWaits : public WithExportReaders<Fixture> {
 protected:
  Json Report(const Argv& arguments = {}) const {
    return this->WeftJson(Argv{"report"} + arguments);
  }

  // The wait with the most time under that function.
  static Json WaitIn(const Json& report, const std::string& function) {
    for (const Json& wait : report["waits"]) {
      if (std::ranges::count(wait["stack"].get<TextLines>(), function) > 0) return wait;
    }
    ADD_FAILURE() << "no wait in " << function << ": " << report["waits"];
    return {{"total_ns", 0}};
  }

  static double OffCpuMs(const Json& report, std::string_view function) {
    return Row(report["functions"], function).value("off_cpu_ns", 0.0) / kMs;
  }

  Child StartParking(const std::string& build) {
    return this->StartAttachable({this->Workload(build), "parked"});
  }

  // Once its threads are blocked, and not only about to be.
  static void AwaitParked(Child& target) {
    target.AwaitOut("ready");
    const std::string tasks = fmt::format("/proc/{}/task/", target.pid());
    EXPECT_TRUE(Eventually([&] {
      return std::ranges::all_of(ListDirectory(tasks), [&](const std::string& tid) {
        return ReadFile(tasks + tid + "/stat").value_or("").find(") S ") != std::string::npos;
      });
    }));
  }
};

class OffCpu : public WithWaits<AnyUserTest> {};
FOR_BOTH_USERS(OffCpu);
class OffCpuAsRoot : public WithWaits<RootTest> {};
class OffCpuAsOrdinaryUser : public WithWaits<OrdinaryUserTest> {};

TEST_P(OffCpu, GivesTheKnownWaitsWithTheirCallsAndInterruptsNone) {
  EXPECT_THAT(Record({"--off-cpu", "--", Workload("blocked")}).out, HasSubstr("interrupted 0"));
  const Json report = Report();
  EXPECT_EQ(report["event"], "cpu-clock");
  EXPECT_NEAR(OffCpuMs(report, "wait_on_mutex"), 300, 30);
  EXPECT_NEAR(OffCpuMs(report, "wait_in_sleep"), 200, 20);
  EXPECT_NEAR(OffCpuMs(report, "hold_mutex"), 300, 30);
  EXPECT_GE(OffCpuMs(report, "main"), 450);
  EXPECT_NEAR(Row(report["functions"], "burn_on_cpu")["total_samples"], 100, 20);
  EXPECT_EQ(WaitIn(report, "wait_on_mutex")["syscall"], "futex");
  EXPECT_EQ(WaitIn(report, "wait_in_sleep")["syscall"], "clock_nanosleep");
  EXPECT_EQ(GapCount("truncated_stacks"), 0);
  EXPECT_THAT(Weft({"report"}).out, HasSubstr("blocked in futex: wait_on_mutex ← main\n"));
}

TEST_P(OffCpu, WallClockAddsUpToEachThreadsLifeInAnyRange) {
  Record({"--off-cpu", "--", Workload("blocked")});
  std::map<int, std::pair<int64_t, int64_t>> lives;
  for (const Json& event : Events()) {
    if (event["type"] != "state") continue;
    lives.try_emplace(event["tid"], event["time_ns"], 0).first->second.second = event["time_ns"];
  }
  ASSERT_EQ(lives.size(), 2);
  for (const auto& [from, to] : {std::pair<int64_t, int64_t>{0, 60'000'000'000},
                                 {100'000'000, 400'000'000},
                                 {450'000'000, 580'000'000}}) {
    const Json report = Report({"--wall-clock", "--by", "thread", "--from",
                                fmt::format("{}ns", from), "--to", fmt::format("{}ns", to)});
    int64_t sum = 0;
    for (const auto& [tid, life] : lives) {
      sum += std::clamp(life.second, from, to) - std::clamp(life.first, from, to);
    }
    EXPECT_EQ(report["weight"], sum);
    EXPECT_EQ(report["wall_clock"]["total_ns"], sum);
  }
  const Json functions = Report({"--wall-clock"})["functions"];
  EXPECT_NEAR(Row(functions, "wait_in_sleep")["total_weight"], 200 * kMs, 20 * kMs);
  EXPECT_GT(Row(functions, "burn_on_cpu")["total_weight"], 80 * kMs);
}

TEST_P(OffCpu, TellsWaitingForACpuFromBlocking) {
  Record({"--off-cpu", "--", Workload("waits"), "crowd"});
  const Json wall = Report()["wall_clock"];
  EXPECT_NEAR(wall["running_ns"], 200 * kMs, 40 * kMs);
  EXPECT_GT(wall["runnable_ns"], 250 * kMs);  // 50 + 100 + 150, if they ran one after another
  for (const Json& thread : wall["threads"]) {
    if (thread["tid"] == thread["pid"]) continue;
    EXPECT_LT(thread["blocked_ns"], thread["running_ns"]) << thread;
  }
}

TEST_P(OffCpu, FindsThreadsThatWereBlockedBeforeItAttached) {
  for (const char* build : {"waits", "waits-frame-pointers", "waits-unoptimised"}) {
    Child target = StartParking(build);
    AwaitParked(target);
    Record({"--off-cpu", "-p", std::to_string(target.pid()), "--duration", "200ms"});
    const Json report = Report();
    EXPECT_GT(OffCpuMs(report, "park_in_poll"), 180) << build;
    EXPECT_GT(OffCpuMs(report, "main"), 180) << build;
    EXPECT_EQ(WaitIn(report, "await_line")["syscall"], "read");
    EXPECT_EQ(report["gaps"], Json::array()) << build;
    EXPECT_EQ(target.Finish().status, 0);
  }
}

TEST_P(OffCpu, AnEarlierWaitInALeafIsWholeOrAGap) {
  Child target = StartAttachable({Workload("waits"), "leaf"});
  AwaitParked(target);
  Record({"--off-cpu", "-p", std::to_string(target.pid()), "--duration", "200ms"});
  const Json report = Report();
  EXPECT_GT(OffCpuMs(report, kOnX86 ? "main" : "syscall"), 150);
  ASSERT_EQ(report["gaps"].size(), kOnX86 ? 0 : 1) << report["gaps"];
  for (const Json& gap : report["gaps"]) {
    EXPECT_THAT(gap.dump(), HasSubstr("return address in a register"));
  }
}

TEST_P(OffCpu, TidFollowsOnlyThatThread) {
  Child target = StartParking("waits");
  AwaitParked(target);
  Record({"--off-cpu", "-t", std::to_string(target.pid()), "--duration", "100ms"});
  const Json report = Report();
  EXPECT_EQ(report["wall_clock"]["threads"].size(), 1);
  EXPECT_GT(OffCpuMs(report, "await_line"), 90);
}

TEST_P(OffCpu, FollowsForksAndExecs) {
  Record({"--off-cpu", "-F", "10000", "--", "sh", "-c", "sleep 0.1; exec " + Workload("waits")});
  const Json report = Report({"--by", "process"});
  EXPECT_NEAR(OffCpuMs(report, "request"), 200, 25);
  EXPECT_NEAR(Row(report["rows"], "sleep")["off_cpu_ns"], 100 * kMs, 25 * kMs);
}

TEST_P(OffCpu, SplitsATracedCallIntoRunningAndWaiting) {
  Record({"--off-cpu", "--calls", "--", Workload("blocked")});
  const Json functions = Report()["functions"];
  const Json mutex = Row(functions, "wait_on_mutex");
  EXPECT_NEAR(mutex["waiting_ns"], 300 * kMs, 30 * kMs);
  EXPECT_NEAR(mutex["off_cpu_ns"], mutex["waiting_ns"], 10 * kMs);
  EXPECT_LT(mutex["running_ns"], 5 * kMs);
  EXPECT_EQ(GapCount("truncated_stacks"), 0);
  EXPECT_NEAR(Row(functions, "burn_on_cpu")["running_ns"], 100 * kMs, 20 * kMs);
  EXPECT_THAT(Weft({"replay", "--function", "wait_in_sleep"}).out,
              ContainsRegex("wait_in_sleep \\{\n.*\\[wait\\] blocked in clock_nanosleep(.|\n)*"
                            "\\} wait_in_sleep  \\[ran .*, waited [0-9]+ ms\\]"));
}

TEST_P(OffCpu, AWaitForThePatcherHasItsStack) {
  Record({"--off-cpu", "--calls=*@libc.so.6", "--", Workload("blocked")});
  EXPECT_THAT(WaitIn(Report({"--function", "_dl_debug_state"}), "_dl_debug_state")["stack"],
              Not(Contains("[truncated]")));
}

TEST_P(OffCpu, ASnapshotHoldsTheWaitsThatBeganBeforeIt) {
  Child target = StartParking("waits");
  AwaitParked(target);
  Child recorder = Start(Recorder({"--off-cpu", "-p", std::to_string(target.pid()), "--window",
                                   "50ms", "--trigger", "signal:USR1"}));
  recorder.AwaitErr("sampling");
  SleepMs(300);
  recorder.Signal(SIGUSR1);
  ASSERT_EQ(recorder.Finish().status, 0);
  const Json report = Report();
  EXPECT_NEAR(OffCpuMs(report, "park_in_poll"), 50, 0.001);
  EXPECT_NEAR(report["wall_clock"]["total_ns"], 100 * kMs, 10);
}

TEST_P(OffCpu, EachRotatedFileHoldsItsPartOfALongWait) {
  Child target = StartParking("waits");
  AwaitParked(target);
  Record(
      {"--off-cpu", "-p", std::to_string(target.pid()), "--rotate", "1s", "--duration", "2200ms"});
  EXPECT_NEAR(OffCpuMs(Report({"weft.data.000002"}), "park_in_poll"), 1000, 0.001);
  EXPECT_NEAR(OffCpuMs(Report({"weft.data.000002", "weft.data.000003"}), "park_in_poll"), 1200,
              100);
}

TEST_P(OffCpu, AKilledRecorderLeavesTheWaitSoFar) {
  Child target = StartParking("waits");
  AwaitParked(target);
  Child recorder = Start(Recorder({"--off-cpu", "-p", std::to_string(target.pid())}));
  recorder.AwaitErr("sampling");
  EXPECT_TRUE(Eventually([&] { return OffCpuMs(Report(), "park_in_poll") > 300; }));
  recorder.Signal(SIGKILL);
  recorder.Finish();
  EXPECT_GT(OffCpuMs(Report(), "park_in_poll"), 300);
  target.Type("\n");
  EXPECT_EQ(target.Finish().out, "ready\nok\n");

  // Neither a later run nor another file lengthens it.
  const double alone_ms = OffCpuMs(Report(), "park_in_poll");
  Record({"--off-cpu", "-o", "other.data", "--", Workload("waits")});
  EXPECT_EQ(OffCpuMs(Report({"weft.data", "other.data"}), "park_in_poll"), alone_ms);
  Record({"--off-cpu", "--append", "--", Workload("waits")});
  EXPECT_EQ(OffCpuMs(Report(), "park_in_poll"), alone_ms);
}

TEST_P(OffCpu, StoppedTimeIsLeftOut) {
  Child target = StartParking("waits");
  AwaitParked(target);
  Child recorder = Start(Recorder({"--off-cpu", "--paused", "-p", std::to_string(target.pid())}));
  const std::string pid = std::to_string(recorder.pid());
  ASSERT_TRUE(Eventually([&] { return Weft({"ctl", pid, "status"}).status == 0; }));
  for (const char* request : {"start", "stop", "start", "stop"}) {
    SleepMs(100);
    ASSERT_EQ(Weft({"ctl", pid, request}).status, 0);
  }
  recorder.Signal(SIGINT);
  recorder.Finish();
  double started_ms = 0;
  for (const Json& event : Events()) {
    if (event["type"] != "control") continue;
    started_ms += (event["name"] == "stop" ? 1 : -1) * event["time_ns"].get<double>() / kMs;
  }
  EXPECT_NEAR(OffCpuMs(Report(), "park_in_poll"), started_ms, 30);
}

TEST_P(OffCpu, StartFindsEveryProcessBornWhileItWasStopped) {
  const std::string script =
      "for i in $(seq 150); do sleep 60 & [ $i != 20 ] || echo ready; done; echo all; read x; kill "
      "0";
  Child recorder = Start(Recorder({"--off-cpu", "--paused", "--", "sh", "-c", script}));
  recorder.AwaitOut("ready");
  ASSERT_EQ(Weft({"ctl", std::to_string(recorder.pid()), "start"}).status, 0);
  recorder.AwaitOut("all");
  SleepMs(100);
  recorder.Finish();
  std::set<int> pids;
  const Json report = Report();
  for (const Json& thread : report["wall_clock"]["threads"]) pids.insert(thread["pid"].get<int>());
  EXPECT_EQ(pids.size(), 151);
}

TEST_P(OffCpu, MergedWithAPlainRecordingItKeepsThatCpuTimeAndSaysSo) {
  Record({"-o", "plain.data", "--", Workload("shares"), "0.1"});
  Record({"--off-cpu", "--", Workload("waits")});
  const Argv both = {"--wall-clock", "weft.data", "plain.data"};
  EXPECT_GT(Row(Report(both)["functions"], "big_top")["total_weight"], 30 * kMs);
  EXPECT_THAT(Weft(Argv{"report"} + both).err, HasSubstr("record them all with --off-cpu"));
  ExpectOneMessage(Weft({"record", "--append", "--", "true"}), 125, "with --off-cpu", "add that");
}

TEST_F(OffCpuAsRoot, ShowsTheChainOfWakersOfASlowCall) {
  if (Weft({"list", "events", "sched:sched_waking"}).status != 0) GTEST_SKIP() << "no tracepoints";
  Record({"--off-cpu", "--calls=request", "--", Workload("waits"), "chain"});
  const Json chain = WaitIn(Report(), "request")["woken_by"];
  ASSERT_GE(chain.size(), 2) << chain;
  EXPECT_EQ(chain[0]["thread"], "relay");
  EXPECT_THAT(chain[0]["stack"], Contains("relay"));
  EXPECT_EQ(chain[0]["wait"]["syscall"], "futex");
  EXPECT_EQ(chain[1]["thread"], "origin");
  EXPECT_EQ(chain[1]["wait"]["syscall"], "clock_nanosleep");
  // Some kernels tell only the events of the thread that is running.
  EXPECT_TRUE(chain.size() == 2 ? GapCount("unknown_wakers") > 0
                                : chain[2]["cause"] == "interrupt");
  EXPECT_THAT(Weft({"replay", "--min-time", "100ms"}).out,
              ContainsRegex("request \\{\n.*blocked in read, in request ← main\n"
                            " *woken by thread [0-9]+ \\(relay\\) in relay\n"
                            " *which had been blocked in futex for .*, in relay\n"
                            " *woken by thread [0-9]+ \\(origin\\) in origin\n"));
}

TEST_F(OffCpuAsRoot, AWakerOutsideTheTargetIsNamedOrAGapAndLeavesNoStack) {
  if (Weft({"list", "events", "sched:sched_waking"}).status != 0) GTEST_SKIP() << "no tracepoints";
  Child target = StartParking("waits");
  AwaitParked(target);
  Child recorder = Start(Recorder({"--off-cpu", "-p", std::to_string(target.pid())}));
  recorder.AwaitErr("sampling");
  SleepMs(100);
  target.Finish();
  recorder.Finish();
  const Json wakers = WaitIn(Report(), "await_line")["woken_by"];
  if (wakers.empty()) {
    EXPECT_GT(GapCount("unknown_wakers"), 0);
  } else {
    EXPECT_EQ(wakers[0]["tid"], gettid());
    EXPECT_FALSE(wakers[0].contains("stack"));
  }
  EXPECT_EQ(Info()["processes"].size(), 1);
}

TEST_F(OffCpuAsRoot, EveryBriefWaitHasItsStack) {
  Record({"--off-cpu", "--", Workload("waits"), "brief"});
  EXPECT_NEAR(WaitIn(Report({"--function", "nap"}), "nap")["count"], 2000, 50);
  EXPECT_EQ(GapCount("unattributed_time"), 0);
}

TEST_F(OffCpuAsRoot, WaitsGoOnAfterLostRecords) {
  Child bystander = StartParking("waits");
  AwaitParked(bystander);
  Child target = Start({"sh", "-c", "read x; " + Workload("waits") + " brief; sleep 0.3"});
  Child recorder = Start(Recorder({"--off-cpu", "--buffer-size", "64K", "-p",
                                   fmt::format("{},{}", bystander.pid(), target.pid())}));
  recorder.AwaitErr("sampling");
  target.Finish();
  recorder.Signal(SIGINT);
  recorder.Finish();
  const Json report = Report();
  EXPECT_GT(GapCount("lost_samples"), 0);
  EXPECT_EQ(WaitIn(report, "park_in_poll")["count"], 1);
  EXPECT_GT(OffCpuMs(report, "park_in_poll"), 400);
}

TEST_F(OffCpuAsOrdinaryUser, TimeWithNoStackIsAGapAndStillCounts) {
  if (SamplesKernel()) GTEST_SKIP() << "this user gets a stack at every switch";
  Record({"--off-cpu", "--calls=nap", "--", Workload("waits"), "brief"});
  const Json report = Report();
  EXPECT_GT(Row(report["functions"], "nap")["waiting_ns"], 80 * kMs);
  EXPECT_GT(GapCount("unattributed_time"), 50);
  // On AArch64, /proc gives no link register, which truncates some stacks that were read.
  if (kOnX86) {
    EXPECT_NEAR(OffCpuMs(report, "[truncated]"), GapCount("unattributed_time"), 3);
  }
  // Other truncated stacks were read, and so have at least the frame that waits.
  double unread_ms = 0;
  for (const Json& wait : report["waits"]) {
    if (wait["stack"] == Json{"[truncated]"}) unread_ms += wait["total_ns"].get<double>() / kMs;
  }
  EXPECT_NEAR(unread_ms, GapCount("unattributed_time"), 3) << report["waits"];
  EXPECT_GT(GapCount("unknown_wakers"), 1900);
}

TEST_F(OffCpuAsOrdinaryUser, StackThatMayNotBeReadIsAGap) {
  if (SamplesKernel()) GTEST_SKIP() << "this user gets a stack at every switch";
  launch.before_exec = [] { FailSystemCall(SYS_process_vm_readv, EPERM); };
  const Outcome outcome = Record({"--off-cpu", "--", Workload("waits")});
  EXPECT_THAT(outcome.err, HasSubstr("may not read"));
  EXPECT_GT(GapCount("unattributed_time"), 500);
  EXPECT_GT(Report()["wall_clock"]["blocked_ns"], 500 * kMs);

  // Also while the wait goes on.
  Record({"--off-cpu", "--rotate", "1s", "--", "sleep", "1.4"});
  const std::vector<Json> gaps = Report({"weft.data.000001"})["gaps"];
  EXPECT_TRUE(std::ranges::any_of(gaps, [](const Json& gap) {
    return gap["kind"] == "unattributed_time" && gap["count"] > 600;
  })) << Json(gaps);
}

TEST_P(OffCpu, EveryExportHasTheWallClock) {
  for (const char* reader : {"perfetto", "pprof", "ctf", "speedscope"}) {
    SKIP_WITHOUT_READER(reader);
  }
  Record({"--off-cpu", "--", Workload("blocked")});
  const double waited = Row(Report({"--wall-clock"})["functions"], "wait_in_sleep")["total_weight"];
  EXPECT_EQ(Folded({"--wall-clock"}).With(";wait_in_sleep;"), waited);
  Export("svg", {"--wall-clock"});
  EXPECT_THAT(scratch.Read("out"), HasSubstr("[blocked in clock_nanosleep]"));
  Export("pprof");
  EXPECT_THAT(Pprof({"-top", "-sample_index=wall-clock", "-unit=ns"}),
              ContainsRegex(fmt::format(" {:.0f}ns .* wait_in_sleep\n", waited)));
  for (const char* format : {"perfetto", "chrome"}) {
    Export(format);
    const TextLines lines = TraceLines(format);
    EXPECT_THAT(lines, Contains(ContainsRegex("span .*blocked in futex.*wait_on_mutex")));
    EXPECT_THAT(lines, Contains(ContainsRegex("sample .*wall-clock .*wait_in_sleep")));
  }
  EXPECT_THAT(Speedscope().dump(), HasSubstr("[blocked in futex]"));
  ASSERT_EQ(Weft({"export", "-o", "out.ctf"}).status, 0);
  EXPECT_THAT(OutputOf({"babeltrace2", "out.ctf"}), ContainsRegex("blocked.*\"futex\""));
}

TEST_P(OffCpu, MisuseIsExplained) {
  ExpectOneMessage(Weft({"record", "--off-cpu", "--lazy-conversion", "--", "true"}), 125,
                   "--off-cpu", "leave out --lazy-conversion");
  Record({"--", "true"});
  ExpectOneMessage(Weft({"report", "--wall-clock"}), 1, "no waits", "record with --off-cpu");
}

}  // namespace
}  // namespace weft::testing
