// The program behaves as it does untraced: its output, status, surroundings and signals.
#include <sys/resource.h>

#include "base/files.h"
#include "base/text.h"
#include "e2e/weft_test.h"

namespace weft::testing {
namespace {

class Behaviour : public AnyUserTest {
 protected:
  void ExpectUnchanged(const Argv& command) {
    SCOPED_TRACE(command.back());
    const Outcome bare = Run(command);
    const Outcome recorded = Run(Recorder(command));
    EXPECT_EQ(recorded.status, bare.status) << recorded.err;
    EXPECT_EQ(recorded.out, bare.out);
    EXPECT_EQ(Info()["complete"], true);
  }
};
FOR_BOTH_USERS(Behaviour);

TEST_P(Behaviour, WorkloadsGiveTheSameOutputAndStatus) {
  for (const char* name :
       {"backtrace", "closefds", "coroutines", "daemonize", "exceptions", "forkexec", "longjmp",
        "recursion", "registers", "signals", "spike", "tailcalls", "threads"}) {
    if (HasWorkload(name)) ExpectUnchanged({Workload(name)});
  }
  for (const char* how : {"segv", "abort", "kill", "_exit"})
    ExpectUnchanged({Workload("crash"), how});
}

TEST_P(Behaviour, CommandInheritsEverythingAsItWas) {
  launch.before_exec = [] {
    sigset_t some;
    sigemptyset(&some);
    sigaddset(&some, SIGUSR1);
    sigprocmask(SIG_BLOCK, &some, nullptr);
    signal(SIGHUP, SIG_IGN);
    signal(SIGCHLD, SIG_IGN);
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = 500;
    setrlimit(RLIMIT_NOFILE, &files);
    dup2(1, 9);
    close(0);
  };
  ExpectUnchanged({"cksum", "/proc/self/environ"});
  ExpectUnchanged({"ls", "/proc/self/fd"});
  ExpectUnchanged({"cat", "/proc/self/limits"});
  ExpectUnchanged(
      {"grep", "-E", "^(Sig[BIC]|Threads|TracerPid|Umask|NoNewPrivs)", "/proc/self/status"});
}

TEST_P(Behaviour, ArgumentsAndInputReachTheCommandUntouched) {
  EXPECT_EQ(Record({"printf", "[%s]", "-o", "--", "", "a b"}).out, "[-o][--][][a b]");
  Child recorder = Start(Recorder({"cat"}));
  recorder.Type("typed\n");
  EXPECT_EQ(recorder.Finish().out, "typed\n");
}

class Signals : public AnyUserTest {
 protected:
  // Lets the grace period pass, so that a second copy of a signal would have come.
  static std::string SignalsSeen(Child& recorder, std::string_view last) {
    recorder.AwaitOut(last);
    SleepMs(350);
    const Outcome outcome = recorder.Finish();
    EXPECT_EQ(outcome.status, 3) << outcome.err;
    return outcome.out.substr(outcome.out.find('\n') + 1);
  }

  static std::vector<int> ChildrenOf(int pid) {
    const std::string list = ReadFile(fmt::format("/proc/{0}/task/{0}/children", pid)).value_or("");
    std::vector<int> children;
    std::string_view rest = list;
    while (const auto child = ParseInteger<int>(TakeWord(rest))) children.push_back(*child);
    return children;
  }
};
FOR_BOTH_USERS(Signals);

TEST_P(Signals, EachReachesTheCommandOnceWhetherSentToWeftOrToTheGroup) {
  for (const auto send : {&Child::Signal, &Child::SignalGroup}) {
    for (const Argv& moved : {Argv{}, Argv{"group"}, Argv{"session"}}) {
      Child recorder = Start(Recorder(Argv{Workload("count_signals")} + moved));
      recorder.AwaitOut("ready");
      SleepMs(100);
      for (const auto& [number, name] :
           {std::pair{SIGHUP, "HUP"}, {SIGINT, "INT"}, {SIGTERM, "TERM"}}) {
        (recorder.*send)(number);
        recorder.AwaitOut(name);
      }
      EXPECT_EQ(SignalsSeen(recorder, "TERM"), "HUP\nINT\nTERM\n");
      EXPECT_GT(Folded().With(";shutdown_work;"), 50);
    }
  }
}

TEST_P(Signals, SentToEveryProcessInTurnAsSystemdDoesArriveOnce) {
  for (const Argv& moved : {Argv{}, Argv{"session"}}) {
    Child recorder = Start(Recorder(Argv{Workload("count_signals")} + moved));
    recorder.AwaitOut("ready");
    const std::vector<int> children = ChildrenOf(recorder.pid());
    if (children.empty()) GTEST_SKIP() << "this kernel does not list children";
    recorder.Signal(SIGTERM);
    SleepMs(10);
    for (const int child : children) kill(child, SIGTERM);
    EXPECT_EQ(SignalsSeen(recorder, "TERM"), "TERM\n");
  }
}

TEST_P(Signals, GroupSignalDoesNotSwallowALaterOneToWeftAlone) {
  Child recorder = Start(Recorder({Workload("count_signals")}));
  recorder.AwaitOut("ready");
  recorder.SignalGroup(SIGINT);
  SleepMs(300);
  recorder.Signal(SIGINT);
  EXPECT_EQ(SignalsSeen(recorder, "INT\nINT"), "INT\nINT\n");
}

TEST_P(Signals, OthersThatTheCommandUsesDoNotKillWeft) {
  EXPECT_EQ(
      Record({"sh", "-c", "trap 'echo got' USR2; kill -USR2 0; kill -USR1 $PPID; sleep 0.3"}).out,
      "got\n");
  EXPECT_EQ(Info()["complete"], true);
}

TEST_P(Signals, SecondTermEndsTheRecordingAndLeavesTheCommand) {
  Child recorder = Start(Recorder({Workload("count_signals")}));
  const int command = std::stoi(recorder.AwaitOut("ready "));
  recorder.Signal(SIGTERM);
  recorder.AwaitOut("TERM");
  SleepMs(1100);
  recorder.Signal(SIGTERM);
  EXPECT_EQ(recorder.AwaitExit(), 0);
  EXPECT_EQ(kill(command, 0), 0);
  EXPECT_EQ(Info()["complete"], true);
  EXPECT_THAT(recorder.Finish().out, ::testing::EndsWith("\nTERM\nTERM\n"));
}

TEST_P(Signals, CommandThatDiesOfOneGivesItsStatusAndACompleteFile) {
  for (const auto send : {&Child::Signal, &Child::SignalGroup}) {
    Child recorder = Start(Recorder({Workload("shares"), "30"}));
    recorder.AwaitErr("sampling");
    (recorder.*send)(SIGINT);
    EXPECT_EQ(recorder.Finish().status, 128 + SIGINT);
    EXPECT_EQ(Info()["complete"], true);
  }
}

TEST_P(Signals, FirstOneEndsTheRecordingOnceTheCommandHasEnded) {
  Child recorder =
      Start(Recorder({"sh", "-c", "exec 3<&0; " + Workload("count_signals") + " <&3 & exit 5"}));
  const int descendant = std::stoi(recorder.AwaitOut("ready "));
  recorder.AwaitErr("has ended");
  recorder.Signal(SIGTERM);
  EXPECT_EQ(recorder.AwaitExit(), 5);
  EXPECT_EQ(kill(descendant, 0), 0);
}

TEST_P(Signals, FirstOneDetachesAndIsNotPassedOn) {
  for (const int number : {SIGINT, SIGTERM}) {
    Child target = Start({Workload("count_signals")});
    const std::string pid = target.AwaitOut("ready ");
    Child recorder = Start(Recorder({"-p", pid}));
    recorder.AwaitErr("sampling");
    recorder.Signal(number);
    EXPECT_EQ(recorder.Finish().status, 0);
    EXPECT_EQ(Info()["complete"], true);
    EXPECT_EQ(target.Finish().out, "ready " + pid + "\n");
  }
}

TEST_P(Signals, WitnessHasAnotherNameAndNoDescriptorsAndDiesWithWeft) {
  Child recorder = Start(Recorder({Workload("count_signals")}));
  const int command = std::stoi(recorder.AwaitOut("ready "));
  std::vector<int> children = ChildrenOf(recorder.pid());
  if (children.empty()) GTEST_SKIP() << "this kernel does not list children";
  std::erase(children, command);
  ASSERT_EQ(children.size(), 1);
  const std::string proc = fmt::format("/proc/{}/", children[0]);
  EXPECT_TRUE(Eventually([&] { return ListDirectory(proc + "fd").empty(); }));
  EXPECT_THAT(ReadFile(proc + "comm").value() + ReadFile(proc + "cmdline").value(),
              Not(HasSubstr("weft")));
  EXPECT_THAT(ReadFile(proc + "cmdline").value(), HasSubstr("count_signals"))
      << "pkill -f would miss it";
  recorder.Signal(SIGKILL);
  EXPECT_TRUE(Eventually([&] { return ReadFile(proc + "cmdline").value_or("").empty(); }));
  EXPECT_EQ(kill(command, 0), 0);
}

}  // namespace
}  // namespace weft::testing
