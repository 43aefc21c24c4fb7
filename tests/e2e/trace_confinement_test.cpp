// Tracing programs that watch their surroundings, or shut themselves in.
#include <sys/resource.h>
#include <sys/syscall.h>

#include "e2e/trace_test.h"
#include "support/this_cpu.h"

namespace weft::testing {
namespace {

using TracedSurroundings = AnyUserTraceTest;
FOR_BOTH_USERS(TracedSurroundings);

TEST_P(TracedSurroundings, AreAsTheyAreUntraced) {
  for (const Argv& command :
       {Argv{"env"}, Argv{"ls", "/proc/self/fd"},
        Argv{"sh", "-c", "ulimit -a; ls /proc/$$/task | wc -l"},
        Argv{"grep", "-E", "^(Sig[BIC]|TracerPid|Threads|Seccomp)", "/proc/self/status"}}) {
    SCOPED_TRACE(command.back());
    EXPECT_EQ(Trace(Argv{"--calls=*@*", "--"} + command).out, Run(command).out);
    EXPECT_GT(Calls()["__libc_start_main"], 0);
  }
}

TEST_P(TracedSurroundings, EnvPassesTracingOn) {
  ExpectStatedCalls(Trace({"--calls", "env", "-i", "A=1", Workload("recursion")}).out);
}

TEST_P(TracedSurroundings, AddressSanitizerStillFindsLeaks) {
  for (const char* option : {"--calls", "--calls=*@*"}) {
    SCOPED_TRACE(option);
    Child recorder = Start(Tracer({option, Workload("obedient-asan")}));
    recorder.Type("work 5000\nleak\n");
    const Outcome outcome = recorder.Finish();
    EXPECT_THAT(outcome.err, HasSubstr("Direct leak of 4321 byte(s)"));
    EXPECT_EQ(Calls()["obedient_step"], 5000);
  }
}

TEST_P(TracedSurroundings, ASeccompFilterThatAllowsNothingCostsNoEvent) {
  const Outcome outcome = Trace({"--calls", Workload("confined"), "seccomp", "500000"});
  if (Info()["events"][0]["attributes"]["clock"] == "monotonic")
    GTEST_SKIP() << "needs the cycle counter";
  ExpectStatedCalls(outcome.out);
  EXPECT_EQ(GapCount("lost_events"), 0);
}

TEST_P(TracedSurroundings, AFilterAgainstTheMonotonicClockEndsTracingWithAGap) {
  Trace({"--calls", "--clock", "monotonic", Workload("confined"), "seccomp", "500"});
  EXPECT_EQ(Calls()["confined_work"], 100);
  EXPECT_THAT(GapText("unfollowed_tasks"), HasSubstr("forbade reading the clock"));
}

TEST_P(TracedSurroundings, ThreadsThatMayNotAskWhoTheyAreAreTraced) {
  ExpectStatedCalls(Trace({"--calls", Workload("confined"), "seccomp-threads"}).out);
  EXPECT_THAT(GapText("unfollowed_tasks"), HasSubstr("gettid"));
}

TEST_P(TracedSurroundings, ASeccompFilterIsHeededAfterAnExec) {
  const std::string confined = Workload("confined");
  ExpectStatedCalls(Trace({"--calls", confined, "lenient-exec", Workload("threads")}).out);
  EXPECT_EQ(GapCount("unfollowed_tasks"), 0);

  EXPECT_THAT(Trace({"--calls", confined, "seccomp-exec", Workload("recursion")}).out,
              HasSubstr("calls recurse_down"));
  EXPECT_THAT(GapText("unfollowed_tasks"), HasSubstr("filter forbids memfd_create"));
}

TEST_P(TracedSurroundings, StrictSeccompEndsTracingWithAGap) {
  launch.before_exec = nullptr;  // strict mode cannot follow a filter
  const Argv command = {Workload("confined"), "strict"};
  if (Run(command).status != 0) GTEST_SKIP() << "needs a machine with no seccomp filter in force";
  ExpectStatedCalls(Trace(Argv{"--calls"} + command).out);
  EXPECT_THAT(GapText("unfollowed_tasks"), HasSubstr("strict seccomp"));
}

TEST_P(TracedSurroundings, SettingTheRingRegisterEndsTracingWithAGap) {
  if (!kOnX86) GTEST_SKIP() << "only x86-64 has %gs";
  ExpectStatedCalls(Trace({"--calls", Workload("confined"), "gs"}).out);
  EXPECT_THAT(GapText("unfollowed_tasks"), HasSubstr("%gs"));
}

TEST_P(TracedSurroundings, AnUntracedLibraryMayConfineTheProgram) {
  const Argv command = {Workload("confined"), "library"};
  Trace(Argv{"--calls"} + command + Argv{Workload("confiner-filter.so")});
  EXPECT_EQ(Calls()["confined_work"], 200'100);

  if (!kOnX86) return;
  if (Run(command + Argv{Workload("confiner-register.so")}).status != 0)
    GTEST_SKIP() << "needs FSGSBASE";
  Trace(Argv{"--calls"} + command + Argv{Workload("confiner-register.so")});
  EXPECT_THAT(GapText("unfollowed_tasks"), HasSubstr("%gs"));
}

TEST_P(TracedSurroundings, ALibraryThatIsLinkedForAnAddressIsTraced) {
  Child recorder = Start(Tracer({"--calls=*@plugin-prelinked.so", Workload("obedient")}));
  recorder.Type(fmt::format("load {}\n", Workload("plugin-prelinked.so")));
  recorder.Finish();
  EXPECT_EQ(Calls()["plugin_alpha"], 70);
}

TEST_P(TracedSurroundings, AllOfItsMemoryCanBeLockedWithinTheUsualLimit) {
  const Argv command = {"sh", "-c", R"(ulimit -l 8192 && exec "$0" lock)", Workload("confined")};
  if (Run(command).status != 0) GTEST_SKIP() << "needs 8 MiB of locked memory";
  ExpectStatedCalls(Trace(Argv{"--calls"} + command).out);
}

TEST_P(TracedSurroundings, AnUndumpableProcessRunsOn) {
  const Outcome outcome = Trace({"--calls", "--calls=*@plugin-alpha.so", Workload("confined"),
                                 "undumpable", Workload("plugin-alpha.so")});
  if (GetParam() == User::kRoot) {
    ExpectStatedCalls(outcome.out);
  } else {
    EXPECT_EQ(Calls()["confined_work"], 200);
    EXPECT_THAT(GapText("untraced_modules"), HasSubstr("record as root"));
  }
}

TEST_P(TracedSurroundings, ALimitOnAddressSpaceLeavesRoomForTheProgram) {
  launch.before_exec = [] {
    const rlimit limit{1 << 30, 1 << 30};
    setrlimit(RLIMIT_AS, &limit);
  };
  ExpectStatedCalls(Trace({"--calls", Workload("forkexec")}).out);
  ExpectStatedCalls(
      Trace({"--calls", "sh", "-c", R"(ulimit -v 8000; "$0" 1000)", Workload("callbench")}).out);
}

TEST_P(TracedSurroundings, DeniedPtraceIsOneMessageBeforeTheProgramStarts) {
  launch.before_exec = [] { FailSystemCall(SYS_ptrace, EPERM); };
  for (const Argv& options : {Argv{"--calls"}, Argv{"--calls", "--exec"}}) {
    ExpectOneMessage(Run(Tracer(options + Argv{"touch", "ran"})), 125, "ptrace is denied",
                     "--cap-add=SYS_PTRACE");
    EXPECT_THAT(scratch.List(), ::testing::ElementsAre("bin"));
  }
  EXPECT_THAT(Weft({"doctor"}).out, ::testing::ContainsRegex("no +call tracing +ptrace is denied"));
  launch.before_exec = nullptr;
  EXPECT_THAT(Weft({"doctor"}).out, ::testing::ContainsRegex("yes +call tracing"));
}

using TracedPrivileges = RootTraceTest;

TEST_F(TracedPrivileges, ALibraryLoadedAfterChrootIsTraced) {
  Shell(fmt::format("mkdir jail; cp {} jail/inside.so", Workload("plugin-alpha.so")));
  ExpectStatedCalls(Trace({"--calls", "--calls=*@inside.so", Workload("confined"), "chroot", "jail",
                           "/inside.so"})
                        .out);
}

TEST_F(TracedPrivileges, AChangeOfUserLosesNothing) {
  ExpectStatedCalls(Trace({"--calls", "--calls=*@plugin-alpha.so", Workload("confined"), "uid",
                           Workload("plugin-alpha.so"), Workload("recursion")})
                        .out);
}

TEST_F(TracedPrivileges, AChildInAnotherPidNamespaceIsFollowed) {
  if (Run({"unshare", "-pf", "true"}).status != 0) GTEST_SKIP() << "needs a pid namespace";
  ExpectStatedCalls(Trace({"--calls", Workload("confined"), "namespace", Workload("threads")}).out);
  EXPECT_EQ(GapCount("unfollowed_tasks"), 0);
  for (const Json& event : Events({"--function", "main"})) ASSERT_GT(event["pid"], 1);
}

TEST_F(TracedPrivileges, EqualPidsOfTwoNamespacesAreToldApart) {
  if (Run({"unshare", "-pf", "true"}).status != 0) GTEST_SKIP() << "needs a pid namespace";
  ExpectStatedCalls(
      Trace({"--calls", Workload("confined"), "siblings", Workload("recursion")}).out);
}

TEST_F(TracedPrivileges, ExecIsRefusedAsPidOne) {
  const Argv unshare = {"unshare", "-pf", "--mount-proc"};
  if (Run(unshare + Argv{"true"}).status != 0) GTEST_SKIP() << "needs a pid namespace";
  ExpectOneMessage(Run(unshare + Tracer({"--calls", "--exec", "true"})), 125, "pid 1",
                   "leave it out");
}

TEST_F(TracedPrivileges, ATimeNamespaceDoesNotShiftTimes) {
  const Argv unshare = {"unshare", "-fT", "--monotonic", "100000"};
  if (Run(unshare + Argv{"true"}).status != 0) GTEST_SKIP() << "needs a time namespace";
  Trace(Argv{"--calls=bench_leaf", "--pending", "--clock", "monotonic"} + unshare +
        Argv{Workload("callbench"), "1"});
  const std::vector<Json> events = Events();
  ASSERT_EQ(events.size(), 2);
  EXPECT_THAT(events[0].value("time_ns", 0L),
              ::testing::AllOf(::testing::Gt(0), ::testing::Lt(100'000'000'000)));
}

TEST_F(TracedPrivileges, ASetuidProgramKeepsItsPrivilegesAndIsAGap) {
  launch.before_exec = nullptr;  // a filter would rule out setuid
  launch.uid = kOrdinaryUid;
  Shell("cp /usr/bin/id bin/id-as-root; chmod u+s bin/id-as-root");
  if (Run({"bin/id-as-root", "-u"}).out != "0\n") GTEST_SKIP() << "needs setuid to work here";
  for (const Argv& command : {Argv{"bin/id-as-root", "-u"}, Argv{"env", "bin/id-as-root", "-u"}}) {
    EXPECT_EQ(Trace(Argv{"--calls"} + command).out, "0\n");
    EXPECT_EQ(GapCount("unfollowed_tasks"), 1);
    EXPECT_THAT(GapText("unfollowed_tasks"), HasSubstr("bin/id-as-root, as it gains privileges"));
  }
}

}  // namespace
}  // namespace weft::testing
