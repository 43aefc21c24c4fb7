// Probes in harm's way, in running programs, and by the kernel's traps.
#include <sys/prctl.h>

#include <csignal>

#include "e2e/probe_test.h"
#include "support/this_cpu.h"

namespace weft::testing {
namespace {

using ::testing::AnyOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::SizeIs;

using ProbeSafety = WithProbes<AttachTest>;
FOR_BOTH_USERS(ProbeSafety);

Lines AtTheEdge() {
  return {"item->id=null item->amount=null text=null",
          "item->id=null item->amount=null text=\"" + std::string(256, 'x') + "…\"",
          R"(item->id="28268877741817861" item->amount=null text="end")",
          R"(item->id=null item->amount=null text="")"};
}

TEST_P(ProbeSafety, ReadsStopAtAnUnreadablePage) {
  EXPECT_EQ(Probe({"look item->id item->amount text"}, {Workload("probed_hazards"), "edge"}),
            AtTheEdge());
}

TEST_P(ProbeSafety, AFilterThatKillsForTheCopyIsHeeded) {
  const std::string program = Workload("probed_hazards");
  EXPECT_EQ(Probe({"look item->id item->amount text"}, {program, "confined"}), AtTheEdge());
  // Weft is under it too, and so never reads it.
  EXPECT_EQ(Run(Argv{program, "confined"} +
                Tracer({"--probe", "look item->id item->amount text", program, "edge"}))
                .status,
            0);
  EXPECT_EQ(Hits(), AtTheEdge());
}

TEST_P(ProbeSafety, AStringThatRunsIntoAnotherMemoryTagHarmsNothing) {
  const Argv command = {Workload("probed_hazards"), "tags"};
  const Outcome untraced = Run(command);
  if (untraced.out == "looks 0\n") GTEST_SKIP() << "needs memory tagging";
  EXPECT_EQ(untraced.out, "tags are checked\nlooks 1\n");
  EXPECT_EQ(Trace(Argv{"--probe", "look text"} + command).out, untraced.out);
  EXPECT_THAT(Hits(), ElementsAre(R"(text="xxxxxxxxxxxxxxxxnext")"));
}

TEST_P(ProbeSafety, AGlobalThatTheProgramHasProtectedIsNull) {
  EXPECT_THAT(Probe({"look guarded[1]"}, {Workload("probed_hazards"), "guard"}),
              ElementsAre("guarded[1]=9", "guarded[1]=null"));
}

TEST_P(ProbeSafety, AHitTakesLittleOfTheThreadsStack) {
  const auto stack_used = [&](const Argv& arguments, const char* mode = "stack") {
    const std::string out = Trace(arguments + Argv{Workload("probed_hazards"), mode}).out;
    return std::stol(out.substr(out.find("used ") + 5));
  };
  // On AArch64, a system call of the runtime's first saves 35 scalable vectors.
  const int64_t vectors =
      kOnX86 ? 0 : 35 * (std::max(prctl(PR_SVE_GET_VL), 0) & PR_SVE_VL_LEN_MASK);
  const int64_t without = stack_used({"--probe", "pass_on"}) + vectors;
  EXPECT_LT(stack_used({"--probe-stacks", "--probe", "look *item text"}), without + 1536);
  EXPECT_THAT(Hits(), SizeIs(2));
  EXPECT_LT(stack_used({"--probe", "look *item text"}, "abandon"), without + 1536);
}

TEST_P(ProbeSafety, APageThatComesAndGoesHarmsNothing) {
  const Lines hits = Probe({"look item->amount text"}, {Workload("probed_hazards"), "unmap"});
  EXPECT_THAT(hits, SizeIs(20000));
  EXPECT_THAT(std::set(hits.begin(), hits.end()),
              Each(::testing::MatchesRegex(R"(item->amount=(250|null) text=("\\u0007"|null))")));
}

TEST_P(ProbeSafety, HitsInSignalHandlersKeepTheirOwnValuesAndStacks) {
  const Outcome outcome = Trace(
      {"--probe", "look text item->name", "--probe-stacks", Workload("probed_hazards"), "signals"});
  const std::string script = Weft({"script"}).out;
  std::map<std::string, size_t> counts;
  for (size_t start = 0, end = 0; (end = script.find("\n\n", start)) != std::string::npos;
       start = end + 2) {
    const std::string hit = script.substr(start, end - start);
    const bool is_in_handler = hit.find("    on_alarm ") != std::string::npos;
    ++counts[hit.substr(hit.find("text="), hit.find('\n') - hit.find("text=")) +
             (is_in_handler ? " in the handler" : "")];
  }
  const size_t in_handler = std::stoul(outcome.out.substr(outcome.out.find(' '))) - 20000;
  EXPECT_GT(in_handler, 0);
  EXPECT_EQ(counts, (std::map<std::string, size_t>{
                        {R"(text="main" item->name="main")", 20000},
                        {R"(text="handler" item->name="handler" in the handler)", in_handler}}));
  EXPECT_EQ(GapCount("truncated_stacks"), 0);
}

TEST_P(ProbeSafety, EveryLineOfAnAwkwardProgramCanBeProbed) {
  for (const char* name : {"registers", "exceptions", "longjmp"}) {
    const std::string program = Workload(name);
    const Outcome bare = Run({program});
    Argv probes = {"--calls", "--args=*"};
    const Json listed = WeftJson({"list", "lines", "*", "-x", program});
    for (const Json& function : listed["functions"]) {
      for (const Json& line : function["lines"]) {
        const std::string file = function["file"];
        if (line["can_probe"] != true || file.find("/workloads/") == std::string::npos) continue;
        probes.push_back(fmt::format("--probe={}:{} $vars", file, line["line"].get<int>()));
      }
    }
    launch.before_exec = nullptr;  // a few lines may need a trap
    const Outcome probed = Run(Tracer(probes + Argv{"--", program}));
    EXPECT_EQ(probed.status, bare.status) << probed.err;
    EXPECT_EQ(probed.out, bare.out);
    EXPECT_GT(Info()["counts"]["probe_hits"], 10);
  }
}

TEST_P(ProbeSafety, ARunningProgramIsProbedAndLeftAsItWas) {
  Obeying target({Workload("probed_hazards"), "wait"}, launch);
  const auto before = ReadOnlyMemory(target.pid());
  const std::string in_serve = PlaceOf(kHazards, "in_serve");
  ExpectRefused(
      {"--probe", "look text", "--probe", in_serve + " typo", "-p", std::to_string(target.pid())},
      "'typo' is unknown", "typo?");
  EXPECT_EQ(AddedMemory(target.pid()).code_bytes, 0);

  const auto recorder = Attach(target.pid(), {"--probe", in_serve + " done line forgotten",
                                              "--args", "look item->name", "--probe-stacks"});
  target.Do("one");
  EXPECT_EQ(Weft({"ctl", std::to_string(target.pid()), "stop"}).status, 0);
  target.Do("two");
  EXPECT_EQ(Weft({"ctl", std::to_string(target.pid()), "start"}).status, 0);
  target.Do("three");
  EXPECT_THAT(Detach(*recorder).err, HasSubstr("2 probe hits"));
  // Its call began before weft came, so what it has forgotten is not to be had.
  EXPECT_THAT(Hits(), ElementsAre(R"(done=1 line="one\n" forgotten=null)",
                                  R"(done=3 line="three\n" forgotten=null)"));
  EXPECT_EQ(GapCount("missing_values"), 2);
  EXPECT_THAT(Hits("enter"), ElementsAre(R"(item->name="served")", R"(item->name="served")"));
  EXPECT_THAT(Weft({"script"}).out, ::testing::ContainsRegex("    serve .*\n    main "));
  EXPECT_EQ(CountChangedBytes(target.pid(), before), 0);
}

// These need perf_event_open.
class TrapProbes : public ProbeSafety {
 protected:
  void SetUp() override {
    ProbeSafety::SetUp();
    launch.before_exec = nullptr;
    if (IsSkipped()) return;
    if (!kOnX86) GTEST_SKIP() << "on this CPU, every instruction has room for a jump";
    tight = Workload("probed_tight");
    const Outcome tried = Run(Tracer({"--probe", "tight_0", tight}));
    if (tried.err.find("needs a trap") != std::string::npos) GTEST_SKIP() << tried.err;
    has_uprobes = tried.err.find("a uprobe") != std::string::npos;
  }

  static void DoRound(Obeying& target) {
    target.child().Type("\n");
    target.child().AwaitOut("done");
  }

  std::string tight;
  bool has_uprobes = false;
};
FOR_BOTH_USERS(TrapProbes);

TEST_P(TrapProbes, APlaceWithNoRoomTakesATrapAndSaysSo) {
  EXPECT_THAT(
      Probe({"roomy number", "tight_0 n=%rdi if %rdi != 21"}, {"--probe-stacks", tight}),
      ElementsAre("number=10", "n=10", "n=11", "number=20", "n=20", "number=30", "n=30", "n=31"));
  EXPECT_THAT(GapText("trap_probes"),
              HasSubstr(has_uprobes ? "a uprobe" : "an execute breakpoint"));
  EXPECT_EQ(has_uprobes && GetParam() == User::kOrdinary, false);
  EXPECT_THAT(Weft({"script"}).out, ::testing::ContainsRegex("    tight_0 .*\n    call_all "));
  // Through a script, each program gets its traps once.
  EXPECT_THAT(Probe({"tight_1 n=%rdi"}, {"--pending", "sh", "-c", tight + "; " + tight}),
              ElementsAre("n=10", "n=20", "n=30", "n=10", "n=20", "n=30"));
}

TEST_P(TrapProbes, ASystemCallGetsABreakpointAsAUprobeWouldHarmIt) {
  EXPECT_THAT(Probe({"tight_call n=%rax", "tight_1 n=%rdi"}, {tight}),
              ::testing::AllOf(Contains("n=39"), Contains("n=30")));
  EXPECT_THAT(GapText("trap_probes"),
              ::testing::AllOf(HasSubstr("tight_call"), Not(HasSubstr("a uprobe"))));
}

TEST_P(TrapProbes, OnlyAUprobeFollowsPointers) {
  const std::string probe = "tight_0 text=%rsi:string at=*%rdx if %rdi < 20";
  if (!has_uprobes)
    return ExpectRefused({"--probe", probe, tight}, "no privilege for a uprobe", "%rsi?");
  EXPECT_THAT(Probe({probe}, {tight}), ElementsAre(R"(text="text" at=7)", "text=null at=null"));
}

TEST_P(TrapProbes, ARunningProgramTakesTrapsToo) {
  Obeying target({tight, "wait"}, launch);
  const auto before = ReadOnlyMemory(target.pid());
  const auto recorder = Attach(target.pid(), {"--calls", "--probe", "tight_1 n=%rdi"});
  DoRound(target);
  Detach(*recorder);
  EXPECT_THAT(Hits(), ElementsAre("n=10", "n=20", "n=30"));
  EXPECT_EQ(CountChangedBytes(target.pid(), before), 0);
  const auto killed = Attach(target.pid(), {"--calls", "--probe", "tight_1"});
  killed->Signal(SIGKILL);
  killed->AwaitExit();
  target.child().Type("\n\n");
  EXPECT_EQ(target.child().Finish().status, 0);
  Trace({"--probe", "tight_1", tight});  // sweeps up
}

TEST_P(TrapProbes, AFailureOnTheWayRollsEverythingBack) {
  if (has_uprobes) GTEST_SKIP() << "only breakpoints can be used up";
  ExpectRefused({"--probe", "roomy", "--probe", "tight_*", tight}, "four breakpoints", "fewer");

  // The first process is patched by the time that the second one fails.
  Obeying first({Workload("probed_hazards"), "wait"}, launch);
  Obeying second({tight, "wait"}, launch);
  const std::array before = {ReadOnlyMemory(first.pid()), ReadOnlyMemory(second.pid())};
  ExpectRefused({"--probe", "look text", "--probe", "roomy", "--probe", "tight_*", "-p",
                 fmt::format("{},{}", first.pid(), second.pid())},
                "four breakpoints", "fewer");
  EXPECT_GT(AddedMemory(first.pid()).code_bytes, 0);
  EXPECT_EQ(CountChangedBytes(first.pid(), before[0]), 0);
  EXPECT_EQ(CountChangedBytes(second.pid(), before[1]), 0);
  first.Do("still there");
  const auto recorder = Attach(second.pid(), {"--probe", "tight_[0-3]"});
  DoRound(second);
  Detach(*recorder);
  EXPECT_THAT(Hits(), SizeIs(15));
}

using ProbeSystemCalls = WithProbes<RootTraceTest>;

TEST_F(ProbeSystemCalls, OneForEachLevelOfPointersAndNoneForTheStack) {
  launch.before_exec = nullptr;
  const std::string shop = Compile(kShop, {"gcc", "-O0", "-g"});
  const Argv counted = {"-e", "syscalls:sys_enter_process_vm_readv", shop};
  if (const Outcome tried = Run(Tracer(counted)); tried.status != 0) GTEST_SKIP() << tried.err;
  // Of two hits. At the second, `next` is null, which takes no call.
  for (const auto& [values, calls] : {std::pair{"weight ratio order origin orders_seen", 0},
                                      {"order->id order->at order->sizes[1]", 2},
                                      {"*order order->next->id", 3},
                                      {"order->next->code order->next->next", 3},
                                      // A string literal is sure to be there.
                                      {"order->name", 2}}) {
    Trace(
        Argv{"--probe", fmt::format("{} {} if weight == 10", PlaceOf(kShop, "in_price"), values)} +
        counted);
    EXPECT_EQ(Info()["counts"]["samples"], calls) << values;
  }
}

}  // namespace
}  // namespace weft::testing
