// A process carries on wherever its threads were, and one that weft must not touch is left alone.
#include <sys/ptrace.h>

#include "e2e/attach_fixture.h"
#include "support/this_cpu.h"

namespace weft::testing {
namespace {

// So that no two cycles in a row have the same patch.
const std::vector<Argv> kTurnsOfChoices = {
    {"--calls"},
    {"--calls=*@*"},
    {"--calls=tiny_divide", "--calls=syscall"},
    {"--libcalls", "--calls=tiny_choice", "--ring-size=64K"}};

class ParkedThreads : public AttachTest {
 protected:
  void CycleInTurn(const Obeying& target, size_t turn) const {
    Cycle(target.pid(), kTurnsOfChoices[turn % kTurnsOfChoices.size()] + Argv{"--lossy"});
  }

  static void ExpectSound(Obeying& target) {
    const Outcome outcome = target.child().Finish();
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, ::testing::EndsWith("sound\n"));
    EXPECT_THAT(outcome.out, Not(HasSubstr("fault")));
  }
};
FOR_BOTH_USERS(ParkedThreads);

TEST_P(ParkedThreads, NoWaitEndsEarly) {
  Obeying target({Workload("parked")}, launch);
  target.Do("wait");
  for (size_t turn = 0; turn < 5; ++turn) CycleInTurn(target, turn);
  ExpectSound(target);
}

TEST_P(ParkedThreads, WaitsEndUnderThePatch) {
  Obeying target({Workload("parked")}, launch);
  target.Do("wait");
  const auto recorder = Attach(target.pid(), {"--calls=*@*"});
  ExpectSound(target);
  EXPECT_EQ(recorder->Finish().status, 0);
}

TEST_P(ParkedThreads, HandlersReturnIntoCodeThatWasPatchedMeanwhile) {
  Obeying target({Workload("parked")}, launch);
  target.Do("spin");
  for (int i = 0; i < 4; ++i) {
    target.Do("park");
    const auto recorder = Attach(target.pid(), {"--calls", "--lossy"});
    target.Do("unpark");
    Detach(*recorder);
  }
  ExpectSound(target);
}

TEST_P(ParkedThreads, HandlersReturnIntoStubsOfAnEarlierRecording) {
  Obeying target({Workload("parked")}, launch);
  target.Do("spin");
  for (size_t turn = 0; turn < 4; ++turn) {
    auto recorder = Attach(target.pid(), kTurnsOfChoices[turn] + Argv{"--lossy"});
    target.Do("park");
    Detach(*recorder);
    recorder = Attach(target.pid(), kTurnsOfChoices[(turn + 1) % 4] + Argv{"--lossy"});
    target.Do("unpark");
    Detach(*recorder);
  }
  ExpectSound(target);
}

// With small rings that are full, most threads are deep in the runtime when their signal comes.
TEST_P(ParkedThreads, HandlersReturnIntoWaitsForAnEarlierRecorder) {
  Obeying target({Workload("parked")}, launch);
  target.Do("spin");
  for (const Argv& losing : {Argv{}, Argv{"--lossy"}}) {
    auto recorder = Attach(target.pid(), Argv{"--calls", "--ring-size=16K"} + losing);
    recorder->Signal(SIGSTOP);
    usleep(50'000);
    target.Do("park");
    recorder->Signal(SIGCONT);
    Detach(*recorder);
    recorder = Attach(target.pid(), {"--calls=tiny_choice", "--ring-size=8M", "--min-time=1s"});
    target.Do("unpark");
    Detach(*recorder);
  }
  ExpectSound(target);
}

TEST_P(ParkedThreads, BusyThreadsCrossFromPatchToPatch) {
  Obeying target({Workload("parked")}, launch);
  target.Do("wait");
  target.Do("spin");
  const auto recorder = Attach(target.pid(), {"--calls=spin", "--lossy", "--min-time=1s"});
  const std::vector<Argv> changes = {{"enable", "--calls=tiny_choice"},
                                     {"enable", "--calls=*@*"},
                                     {"stop"},
                                     {"start"},
                                     {"disable", "--calls=tiny_divide"},
                                     {"disable", "--calls=*@*"},
                                     {"enable", "--calls=tiny_divide"}};
  for (size_t turn = 0; turn < 2 * changes.size(); ++turn) {
    if (turn % 3 == 1) target.Do("park");
    const Outcome changed =
        Weft(Argv{"ctl", std::to_string(recorder->pid())} + changes[turn % changes.size()]);
    EXPECT_EQ(changed.status, 0) << changed.err;
    if (turn % 3 == 2) target.Do("unpark");
  }
  Detach(*recorder);
  ExpectSound(target);
}

TEST_P(ParkedThreads, AFunctionThatStaysTracedLosesNoCallToAChange) {
  Obeying target({Workload("parked")}, launch);
  const auto recorder = Attach(target.pid(), {"--calls=tiny_divide"});
  target.Do("count");
  for (int turn = 0; turn < 10; ++turn) {
    const Argv change = {turn % 2 == 0 ? "enable" : "disable", "--calls=tiny_choice"};
    EXPECT_EQ(Weft(Argv{"ctl", std::to_string(recorder->pid())} + change).status, 0);
  }
  const Outcome outcome = target.child().Finish();
  EXPECT_EQ(recorder->Finish().status, 0);
  ExpectStatedCalls(outcome.out);
  EXPECT_GT(Calls()["tiny_choice"], 0);
}

TEST_P(ParkedThreads, TheAllocatorCarriesOn) {
  Obeying target({Workload("parked")}, launch);
  target.Do("allocate");
  const auto code = ReadOnlyMemory(target.pid());
  for (int i = 0; i < 5; ++i) Cycle(target.pid(), {"--calls=*@libc.so*", "--lossy"});
  EXPECT_GT(Calls()["calloc"], 0);
  EXPECT_EQ(CountChangedBytes(target.pid(), code), 0);
  ExpectSound(target);
}

TEST_P(ParkedThreads, ThreadsChildrenSignalsAndLibrariesComeAndGo) {
  if (IsHeldByYama()) GTEST_SKIP() << "Yama lets only root attach to a forked child";
  Obeying target({Workload("parked")}, launch);
  const auto code = ReadOnlyMemory(target.pid());
  target.Do("churn " + Workload("plugin-alpha.so"));
  for (size_t turn = 0; turn < 8; ++turn) CycleInTurn(target, turn);
  EXPECT_EQ(CountChangedBytes(target.pid(), code), 0);
  ExpectSound(target);
}

class RefusedAttach : public AttachTest {
 protected:
  void ExpectRefusal(int pid, const Argv& options, std::string_view cause,
                     std::string_view remedy) {
    const auto code = ReadOnlyMemory(pid);
    const std::string maps = ProcFile(pid, "maps");
    ExpectOneMessage(Run(Tracer(options + Argv{"-o", "refused.data", "-p", std::to_string(pid)})),
                     125, cause, remedy);
    EXPECT_EQ(ProcFile(pid, "maps"), maps);
    EXPECT_EQ(CountChangedBytes(pid, code), 0);
    EXPECT_THAT(scratch.List(), Not(Contains("refused.data")));
  }
};
FOR_BOTH_USERS(RefusedAttach);

TEST_P(RefusedAttach, ASecondRecorder) {
  Obeying target({Workload("obedient")}, launch);
  const auto first = Attach(target.pid(), {"--calls=obedient_step"});
  ExpectRefusal(target.pid(), {"--calls"}, fmt::format("another weft (pid {})", first->pid()),
                "weft ctl");
  target.Do("work 8");
  Detach(*first);
  EXPECT_EQ(Info()["counts"]["calls"], 8);
}

TEST_P(RefusedAttach, ADebugger) {
  Obeying target({Workload("obedient")}, launch);
  ASSERT_EQ(ptrace(PTRACE_SEIZE, target.pid(), nullptr, nullptr), 0);
  ExpectRefusal(target.pid(), {"--calls"}, fmt::format("pid {})", getpid()), "detach that one");
}

TEST_P(RefusedAttach, ADebuggerThatComesLaterLeavesThePatchesInAndSaysSo) {
  Obeying target({Workload("obedient")}, launch);
  const auto recorder = Attach(target.pid(), {"--calls"});
  ASSERT_EQ(ptrace(PTRACE_SEIZE, target.pid(), nullptr, nullptr), 0);
  recorder->Signal(SIGINT);
  EXPECT_EQ(recorder->Finish().status, 0);
  EXPECT_THAT(GapText("left_patched"), HasSubstr("a debugger"));
  target.Do("work 500000");
}

TEST_P(RefusedAttach, APatternThatMatchesNothing) {
  Obeying target({Workload("obedient")}, launch);
  ExpectRefusal(target.pid(), {"--calls=obedient_stop"}, "obedient_step", "--pending");
}

TEST_P(RefusedAttach, AProgramThatUsesTheRingRegister) {
  if (!kOnX86) GTEST_SKIP() << "only x86-64 has %gs";
  Obeying target({Workload("parked")}, launch);
  target.Do("gs");
  ExpectRefusal(target.pid(), {"--calls"}, "%gs", "--sample");
}

TEST_P(RefusedAttach, AFilterIsReadOrElseRespected) {
  launch.before_exec = nullptr;
  Obeying strict({Workload("confined"), "seccomp-exec", Workload("obedient")}, launch);
  Obeying lenient({scratch / "bin/confined", "lenient-exec", scratch / "bin/obedient"}, launch);
  const bool can_read = launch.uid.value_or(static_cast<int>(geteuid())) == 0 &&
                        ProcFile(getpid(), "status").find("Seccomp:\t0") != std::string::npos;
  if (can_read) {
    ExpectRefusal(strict.pid(), {"--calls"}, "forbids memfd_create", "allow that call");
    Obeying clockless({scratch / "bin/confined", "clockless-exec", scratch / "bin/obedient"},
                      launch);
    ExpectRefusal(clockless.pid(), {"--calls", "--clock", "monotonic"}, "forbids clock_gettime",
                  "allow that call");
    EXPECT_EQ(clockless.child().Finish().status, 4);
    const auto recorder = Attach(lenient.pid(), {"--calls"});
    lenient.Do("work 6");
    Detach(*recorder);
    EXPECT_EQ(Calls()["obedient_step"], 6);
  } else {
    ExpectRefusal(lenient.pid(), {"--calls"}, "seccomp filter that weft may not read", "as root");
  }
  EXPECT_EQ(strict.child().Finish().status, 4);
  EXPECT_EQ(lenient.child().Finish().status, 4);
}

TEST_P(RefusedAttach, AnotherUsersProcess) {
  if (!launch.uid) GTEST_SKIP() << "needs two users";
  Obeying target({Workload("obedient")}, Launch{.directory = launch.directory});
  ExpectRefusal(target.pid(), {"--calls"}, "another user", "as root");
}

}  // namespace
}  // namespace weft::testing
