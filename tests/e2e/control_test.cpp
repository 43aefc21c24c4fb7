// Choosing markers, and changing a recording with weft ctl.
#include <sys/stat.h>

#include "base/files.h"
#include "e2e/control_fixture.h"
#include "support/this_cpu.h"

namespace weft::testing {
namespace {

class MarkerChoice : public AnyUserControlFixture {
 protected:
  std::string StoryOf(const Argv& options) {
    RecordProgram(options);
    Do("work 2");
    Do("load " + Workload("controlled-plugin.so"));
    End();
    return Story();
  }

  Outcome TryRecord(const Argv& options) const {
    return Weft(Argv{"record"} + options + Argv{"--", program});
  }
};
FOR_BOTH_USERS(MarkerChoice);

TEST_P(MarkerChoice, TakesNamesGlobsRegexesAndLibraries) {
  EXPECT_EQ(StoryOf({"--markers"}), "plugin:late=1 shop:order=2 shop:refund=2 stock:level=2");
  EXPECT_EQ(StoryOf({"--markers=shop:order"}), "shop:order=2");
  EXPECT_EQ(StoryOf({"--markers=*:l*"}), "plugin:late=1 stock:level=2");
  EXPECT_EQ(StoryOf({"--markers=/(fund|late)$/"}), "plugin:late=1 shop:refund=2");
  EXPECT_EQ(StoryOf({"--markers=*@controlled-plugin"}), "plugin:late=1");
  EXPECT_EQ(StoryOf({"--markers=plugin:late", "--pending", "--calls=beta"}),
            "beta=2 plugin:late=1");
}

TEST_P(MarkerChoice, AloneSaysNothingOfCalls) {
  RecordProgram({"--markers", "--ring-size", "64K", "--clock", "monotonic"});
  Do("work 5");
  const Outcome outcome = End();
  EXPECT_THAT(outcome.err, HasSubstr(": 15 markers in"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("call")));
  EXPECT_EQ(GapCount("untraced_modules"), 0);
  EXPECT_FALSE(WeftJson({"report"}).contains("call_cost_ns"));
}

TEST_P(MarkerChoice, BadPatternFailsBeforeTheProgramRuns) {
  ExpectOneMessage(TryRecord({"--markers=/(/"}), 125, "regular expression", "glob");
  ExpectOneMessage(TryRecord({"--markers=shop:ordr"}), 125, "did you mean shop:order", "--pending");
  ExpectOneMessage(TryRecord({"--markers=order"}), 125, "provider", "shop:order");
  ExpectOneMessage(TryRecord({"--markers=shop:order,shop:x"}), 125, "no marker", "repeat");
  ExpectOneMessage(TryRecord({"--markers=shop"}), 125, "provider", "shop:*");
  ExpectOneMessage(TryRecord({"--markers=shop:*@libc"}), 125, "one in controlled", "shop:*");
  ExpectOneMessage(TryRecord({"--markers", "--depth", "2"}), 125, "--depth", "add --calls");
  ExpectOneMessage(TryRecord({"--lossy"}), 125, "--lossy", "--markers");
}

TEST_P(MarkerChoice, PatternThatNeverMatchesIsAGap) {
  EXPECT_EQ(StoryOf({"--markers=no:such", "--pending"}), "");
  EXPECT_EQ(GapCount("unmatched_patterns"), 1);
  EXPECT_THAT(Weft({"record", "--markers", "--", Workload("obedient")}).err,
              HasSubstr("matched no marker"));
}

TEST_P(MarkerChoice, RefusedOneIsNamedOnceWithItsReason) {
  program = Workload("controlled-refused");
  ExpectOneMessage(TryRecord({"--markers=odd:*"}), 125, "odd:probe in controlled-refused, as its",
                   "--calls");
  RecordProgram({"--markers=shop:order"});
  ExpectOneMessage(TryCtl({"enable", "--markers=odd:*"}), 1, "only markers that cannot", "--calls");
  EXPECT_EQ(Ctl({"status"})["gaps"].size(), 0);
  EXPECT_THAT(Ctl({"enable", "--markers"})["gaps"].dump(), HasSubstr("odd:probe"));
  Ctl({"disable", "--markers=stock:*"});
  const Json listed = Row(Ctl({"list"})["markers"], "odd:probe");
  EXPECT_EQ(listed["state"], "refused");
  EXPECT_THAT(listed.value("reason", ""), HasSubstr("%nonsense"));
  End();
  EXPECT_EQ(GapCount("refused_markers"), 1);
}

using LiveTracing = AnyUserControlFixture;
FOR_BOTH_USERS(LiveTracing);

TEST_P(LiveTracing, PausedRecordsAndEvaluatesNothingOutsideStartAndStop) {
  RecordProgram({"--paused", "--markers=shop:order", "--calls=alpha"});
  EXPECT_EQ(Do("work 100"), 0);
  EXPECT_EQ(Ctl({"status"})["state"], "stopped");
  EXPECT_EQ(Ctl({"start"})["changed"], true);
  EXPECT_EQ(Ctl({"start"})["changed"], false);
  EXPECT_EQ(Do("work 3"), 3);
  EXPECT_EQ(TryCtl({"stop"}).out, "stopped\n");
  EXPECT_EQ(Do("work 100"), 3);
  Ctl({"start"});
  EXPECT_EQ(Do("work 4"), 7);
  End();
  EXPECT_EQ(Story(), "stop | start | alpha=3 shop:order=3 | stop | start | alpha=4 shop:order=4");

  double stopped_ns = 0;
  for (const Json& event : Events()) {
    if (event["type"] != "control") continue;
    stopped_ns += event["time_ns"].get<double>() * (event["name"] == "start" ? 1 : -1);
  }
  EXPECT_EQ(GapCount("stopped"), std::ceil(stopped_ns / 1e6));
}

TEST_P(LiveTracing, LaterRulesOverrideEarlierOnes) {
  RecordProgram({"--markers=shop:order"});
  Do("work 1");
  Ctl({"enable", "--markers=s*", "--calls=beta"});
  Do("work 2");
  Ctl({"disable", "--markers=shop:*"});
  Ctl({"enable", "--calls"});
  Ctl({"disable", "--calls=beta"});
  EXPECT_EQ(Do("work 3"), 3);
  Ctl({"disable", "--calls", "--markers"});
  Do("work 4");
  EXPECT_EQ(Ctl({"enable", "--markers=shop:refund"})["rules"].size(), 1);
  Do("work 5");
  EXPECT_THAT(End().err, HasSubstr("changes by weft ctl"));
  EXPECT_EQ(Story(),
            "shop:order=1 | enable calls=beta | enable markers=s* | "
            "beta=2 shop:order=2 shop:refund=2 stock:level=2 | disable markers=shop:* | "
            "enable calls=* | disable calls=beta | alpha=3 stock:level=3 | disable calls=*@* | "
            "disable markers=* | enable markers=shop:refund | shop:refund=5");
  // _start, in two plans; and on AArch64, call_weak_fn.
  EXPECT_EQ(GapCount("refused_functions"), kOnX86 ? 1 : 2);
}

TEST_P(LiveTracing, ChangeWhileStoppedReachesAllThatWasStartedMeanwhile) {
  RecordProgram({"--calls=alpha"});
  Ctl({"stop"});
  EXPECT_THAT(TryCtl({"enable", "--markers=shop:order"}).out, HasSubstr("is stopped"));
  Do("fork");
  Do("exec");
  EXPECT_EQ(Do("work 9"), 0);
  WeftJson({"ctl", target, "start"});
  Do("work 2");
  End();
  EXPECT_EQ(Story(), "stop | enable markers=shop:order | start | alpha=2 shop:order=2");
}

TEST_P(LiveTracing, BadChangeChangesNothing) {
  RecordProgram({"--markers=shop:order"});
  const Json before = Ctl({"list"});
  ExpectOneMessage(TryCtl({"enable", "--markers=stock:*", "--calls=alpah"}), 1,
                   "did you mean alpha", "--pending");
  ExpectOneMessage(TryCtl({"disable", "--markers=shop:oder"}), 1, "did you mean shop:order", "");
  ExpectOneMessage(TryCtl({"enable", "--calls=/(/"}), 2, "regular expression", "glob");
  ExpectOneMessage(TryCtl({"enable"}), 2, "nothing to enable", "--markers");
  ExpectOneMessage(TryCtl({"enable", "--calls", "alpha"}), 2, "alpha", "--calls=PATTERN");
  ExpectOneMessage(TryCtl({"stop", "--calls"}), 2, "takes no --calls", "disable");
  ExpectOneMessage(TryCtl({"stat"}), 2, "unknown verb", "status");
  ExpectOneMessage(Weft({"ctl", "status"}), 2, "not a pid", "first");
  EXPECT_EQ(Ctl({"list"}), before);
  Do("work 1");
  End();
  EXPECT_EQ(Story(), "shop:order=1");
}

TEST_P(LiveTracing, PendingPatternWaitsForItsModule) {
  RecordProgram({"--calls=alpha"});
  Ctl({"enable", "--pending", "--markers=never:there"});
  Ctl({"disable", "--markers=never:there"});
  const Json rules =
      Ctl({"enable", "--pending", "--calls=late_call", "--markers=plugin:*"})["rules"];
  EXPECT_EQ(rules.back()["pending"], true);
  Do("load " + Workload("controlled-plugin.so"));
  EXPECT_EQ(Ctl({"list"})["rules"].back()["matches"], 1);
  End();
  EXPECT_THAT(Story(), ::testing::EndsWith("| late_call=1 plugin:late=1"));
  EXPECT_EQ(GapCount("unmatched_patterns"), 0);
}

TEST_P(LiveTracing, ListAndStatusShowWhatIsOn) {
  RecordProgram({"--markers=shop:order", "--calls=alpha", "--calls=beta"});
  Do("work 6");
  const Json list = Ctl({"list"});
  EXPECT_EQ(Row(list["markers"], "shop:order")["state"], "on");
  EXPECT_EQ(Row(list["markers"], "shop:order")["format"], "id=%ld");
  EXPECT_EQ(Row(list["markers"], "stock:level")["state"], "off");
  EXPECT_EQ(list["calls"][0]["module_path"], program);
  EXPECT_EQ(list["calls"][0]["functions"], 2);
  EXPECT_THAT(TryCtl({"list"}).out, ::testing::ContainsRegex("on +shop:order +\"id=%ld\""));

  const Json expected = {{"calls", 12}, {"markers", 6}};
  EXPECT_TRUE(Eventually([&] { return Ctl({"status"})["counts"] == expected; }));
  const Json status = WeftJson({"ctl", target, "status"});
  EXPECT_EQ(status["recorder_pid"], recorder->pid());
  EXPECT_EQ(status["output"], scratch / "weft.data");
  EXPECT_THAT(TryCtl({"status"}).out, HasSubstr("12 calls, 6 markers"));
}

TEST_P(LiveTracing, ARecorderThatIsStillStartingIsWaitedForThoughAnotherIsSuspended) {
  Child other = Start({weft, "record", "--markers", "-o", "other.data", "--", "cat"});
  ASSERT_EQ(Weft({"ctl", std::to_string(other.pid()), "status"}).status, 0);
  other.Signal(SIGSTOP);
  const Outcome outcome = Run({"sh", "-c",
                               fmt::format("(sleep 0.1; exec {0} record -q --paused --markers -- "
                                           "sleep 1) & {0} ctl $! start && wait",
                                           weft)});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(Story(), "stop | start");
}

TEST_P(LiveTracing, ProgramCanControlItsOwnRecording) {
  RecordProgram({"--paused", "--markers=shop:order"});
  Do("run " + weft + " ctl $$ start");
  Do("work 2");
  Do("run " + weft + " ctl $PPID stop");
  Do("work 3");
  End();
  EXPECT_EQ(Story(), "stop | start | shop:order=2 | stop");
}

TEST_P(LiveTracing, ExecLeavesThePidToTheTarget) {
  RecordProgram({"--exec", "--paused", "--markers=shop:order"});
  ASSERT_EQ(recorder_pid, target);
  EXPECT_NE(Ctl({"start"})["recorder_pid"], recorder->pid());
  Do("work 2");
  End();
  EXPECT_EQ(Story(), "stop | start | shop:order=2");
}

TEST_P(LiveTracing, DaemonNamesItsRecorder) {
  if (!IsAlone()) GTEST_SKIP() << "needs a network namespace of its own";
  RecordProgram({"--paused", "--markers=shop:order"});
  Do("daemon");
  if (IsHeldByYama()) {
    ExpectOneMessage(Weft({"ctl", target, "start"}), 1, "its own descendants", "record as root");
    EXPECT_EQ(Do("work 2"), 0);
    return;
  }
  WeftJson({"ctl", target, "start"});
  Do("work 2");
  End();
  EXPECT_EQ(Story(), "stop | start | shop:order=2");
}

TEST_P(LiveTracing, RecorderKilledWhileStoppedHasSaidSo) {
  RecordProgram({"--paused", "--markers"});
  EXPECT_TRUE(Eventually([&] { return GapCount("stopped") >= 100; }));
  recorder->Signal(SIGKILL);
  recorder->AwaitExit();
  EXPECT_EQ(Do("work 5"), 0);
  EXPECT_GE(GapCount("stopped"), 100);
}

class LiveSampling : public AnyUserControlFixture {
 protected:
  void SetUp() override {
    AnyUserControlFixture::SetUp();
    if (!IsSkipped() && !CanSample()) GTEST_SKIP() << "cannot sample here";
  }

  // burn_a runs while it is stopped, and the others after all that their names depend on.
  void ExpectOnlyWhatRanWhileStarted() {
    Do("burn a 150");
    Do("brief 20");
    Do("fork");
    Do("exec");
    WeftJson({"ctl", target, "start"});
    Do("burn b 150");
    Do("thread 150");
    Ctl({"stop"});
    Do("burn a 150");
    End();
    const Stacks stacks = Folded();
    EXPECT_EQ(stacks.With(";burn_a;"), 0) << stacks;
    EXPECT_NEAR(stacks.With(";main;burn_b;"), 150, 50) << stacks;
    EXPECT_NEAR(stacks.With(";burn_c;"), 150, 50) << stacks;
    EXPECT_LE(GapCount("brief_threads"), 1);  // the parent, which waits throughout
    EXPECT_EQ(GapCount("unfollowed_tasks"), 0);
    EXPECT_LT(GapCount("kernel_time"), 75);
    EXPECT_GE(GapCount("stopped"), 300);
  }

  const Argv timer = {"-e", "cpu-clock"};
};
FOR_BOTH_USERS(LiveSampling);

TEST_P(LiveSampling, PausedCommand) {
  RecordProgram(timer + Argv{"--paused"});
  ExpectOnlyWhatRanWhileStarted();
}

TEST_P(LiveSampling, StoppedCommand) {
  RecordProgram(timer);
  Ctl({"stop"});
  ExpectOnlyWhatRanWhileStarted();
}

// The buffer would overflow if the kernel went on sampling, and weft only dropped the samples.
TEST_P(LiveSampling, StopSwitchesOffInheritedEvents) {
  RecordProgram(timer + Argv{"--buffer-size", "256K", "--stack-size", "2K"});
  Do("fork");
  Ctl({"stop"});
  recorder->Signal(SIGSTOP);
  Do("burn a 300");
  Do("thread 300");
  recorder->Signal(SIGCONT);
  End();
  EXPECT_EQ(GapCount("lost_samples"), 0);
}

TEST_P(LiveSampling, PausedProcess) {
  Child running = StartAttachable({program});
  Attach(running, timer + Argv{"--paused", "-p", running.AwaitOut("ready ")});
  ExpectOnlyWhatRanWhileStarted();
}

TEST_P(LiveSampling, ThreadAndItsMarkers) {
  Child running = StartAttachable({program});
  Attach(running, timer + Argv{"--paused", "-t", running.AwaitOut("ready ")});
  Do("burn a 100");
  WeftJson({"ctl", target, "enable", "--markers=shop:order"});
  EXPECT_EQ(Do("work 9"), 0);
  Ctl({"start"});
  Do("burn b 150");
  Do("work 2");
  End();
  EXPECT_EQ(Folded().With(";burn_a;"), 0);
  EXPECT_NEAR(Folded().With(";burn_b;"), 150, 50);
  EXPECT_EQ(Story(), "stop | enable markers=shop:order | start | shop:order=2");
}

TEST_P(LiveSampling, CgroupMemberNamesItsRecorder) {
  if (GetParam() != User::kRoot || !IsAlone()) GTEST_SKIP() << "needs root";
  std::string group;
  for (const char* root :
       {"/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/perf_event"}) {
    if (InodeOf(fmt::format("{}/cgroup.procs", root)) != 0) group = root;
  }
  group += fmt::format("/weft-test-{}", getpid());
  if (mkdir(group.c_str(), 0755) != 0) GTEST_SKIP() << "cannot make a cgroup";
  {
    Child running = Start({"sh", "-c", "echo $$ >" + group + "/cgroup.procs; exec " + program});
    running.AwaitOut("ready ");
    Attach(running, timer + Argv{"--cgroup", group});
    ExpectOneMessage(TryCtl({"enable", "--calls"}), 2, "--cgroup", "--sample");
    Ctl({"stop"});
    ExpectOnlyWhatRanWhileStarted();
  }
  EXPECT_TRUE(Eventually([&] { return rmdir(group.c_str()) == 0; }));
}

TEST_P(LiveSampling, EnableBringsInTracing) {
  if (IsHeldByYama()) {
    GTEST_SKIP() << "Yama forbids attaching to a daemon";
  }
  RecordProgram(timer);
  Do("daemon");
  EXPECT_TRUE(
      Eventually([&] { return Row(Ctl({"list"})["markers"], "shop:order")["state"] == "off"; }));
  ExpectOneMessage(TryCtl({"disable", "--calls"}), 1, "no calls", "list");
  const std::optional<std::string> maps = ReadFile("/proc/" + target + "/maps");
  ExpectOneMessage(TryCtl({"enable", "--calls=alpah"}), 1, "did you mean alpha", "--pending");
  EXPECT_EQ(ReadFile("/proc/" + target + "/maps"), maps);
  EXPECT_EQ(Ctl({"status"})["counts"].size(), 1);
  Do("work 9");
  Ctl({"enable", "--markers=shop:order"});
  Do("work 2");
  Ctl({"enable", "--calls=alpha"});
  Do("work 3");
  Do("burn b 150");
  const Outcome outcome = End();
  EXPECT_EQ(Story(),
            "enable markers=shop:order | shop:order=2 | enable calls=alpha | alpha=3 shop:order=3");
  const int samples = Info()["counts"]["samples"];
  EXPECT_GT(samples, 100);
  EXPECT_THAT(outcome.err, HasSubstr(fmt::format("3 calls, 5 markers and {} samples", samples)));
}

}  // namespace
}  // namespace weft::testing
