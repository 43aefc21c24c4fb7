// Which functions and calls a trace holds, and what it says of the rest.
#include "base/files.h"
#include "base/text.h"
#include "e2e/trace_test.h"
#include "support/this_cpu.h"

namespace weft::testing {
namespace {

using Counts = std::map<std::string, int64_t>;

class TraceChoice : public TraceTest {
 protected:
  Counts CallsOfNest(const Argv& options) {
    Child recorder = Start(Tracer(options + Argv{Workload("obedient")}));
    recorder.Type("nest\n");
    const Outcome outcome = recorder.Finish();
    EXPECT_EQ(outcome.status, 4) << outcome.err;
    return Calls();
  }
};

TEST_F(TraceChoice, PatternsAreNamesGlobsOrRegexes) {
  EXPECT_EQ(CallsOfNest({"--calls=inner_part"}), (Counts{{"inner_part", 3}}));
  EXPECT_EQ(CallsOfNest({"--calls=[sq]*_part"}), (Counts{{"slow_part", 1}, {"quick_part", 1}}));
  EXPECT_EQ(CallsOfNest({"--calls=/^(main|out)/", "--calls=usleep"}),
            (Counts{{"main", 1}, {"outer_part", 1}, {"usleep", 1}}));
  EXPECT_EQ(CallsOfNest({"--calls=usl*@libc"}), (Counts{{"usleep", 1}}));
  EXPECT_EQ(CallsOfNest({"--calls=*_part", "--skip", "inner_part", "--skip", "q*"}),
            (Counts{{"outer_part", 1}, {"slow_part", 1}}));
  EXPECT_THAT(Info()["filters"],
              ::testing::ElementsAre("only calls of *_part", "no calls of inner_part, q*"));
}

TEST_F(TraceChoice, FiltersKeepOnlyTheCallsAskedFor) {
  EXPECT_EQ(CallsOfNest({"--calls", "--min-time", "290ms"}),
            (Counts{{"main", 1}, {"outer_part", 1}, {"slow_part", 1}}));
  EXPECT_EQ(CallsOfNest({"--calls", "--depth", "2"}),
            (Counts{{"main", 1}, {"outer_part", 1}, {"inner_part", 1}}));
  EXPECT_EQ(CallsOfNest({"--calls", "--within", "quick_part"}),
            (Counts{{"quick_part", 1}, {"inner_part", 1}}));
  EXPECT_EQ(CallsOfNest({"--calls=*_part", "--within", "outer_part", "--depth", "2"}),
            (Counts{{"outer_part", 1}, {"slow_part", 1}, {"quick_part", 1}}));
  EXPECT_EQ(Info()["filters"].size(), 3);
}

TEST_F(TraceChoice, AFilterKeepsALibraryCallAroundTheFunctionThatItReaches) {
  EXPECT_EQ(CallsOfNest({"--libcalls", "--calls=usleep", "--min-time", "290ms"})["usleep"], 2);
  EXPECT_THAT(Weft({"replay"}).out, Not(HasSubstr("unwound")));
}

TEST_F(TraceChoice, TheSummaryNamesUntracedModulesAndAFlagThatAddsThem) {
  const std::string program = Workload("recursion");
  const std::string summary = Trace({"--calls", program}).err;
  EXPECT_THAT(summary, HasSubstr(fmt::format("50,00{} calls", 3 + kStartUpCalls)));
  EXPECT_THAT(summary, ::testing::ContainsRegex("no function traced: .*libc.so.6"));
  EXPECT_THAT(summary, HasSubstr("--calls='*@libc.so.6'"));
  EXPECT_THAT(GapText("refused_functions"), HasSubstr("_start"));

  Trace({"--calls", "--calls=*@libc.so.6", program});
  EXPECT_GT(Calls()["printf"], 0);
  EXPECT_THAT(GapText("untraced_modules"), Not(HasSubstr("libc.so.6")));
  Trace({"--calls=*@*", program});
  EXPECT_EQ(GapCount("untraced_modules"), 0);
}

TEST_F(TraceChoice, APatternThatMatchesNothingStopsTheProgramBeforeItRuns) {
  scratch.Write("weft.data", "the last recording");
  for (const char* name : {"recursion", "shares-static"}) {
    ExpectOneMessage(Run(Tracer({"--calls=mian", Workload(name)})), 125, "did you mean main",
                     "--pending");
  }
  const std::string program = Workload("recursion");
  ExpectOneMessage(Run(Tracer({"--calls=uslee*", program})), 125, "libc.so.6", "uslee*@libc.so.6");
  ExpectOneMessage(Run(Tracer({"--calls=mallok@libc.so.6", program})), 125, "malloc", "list");
  ExpectOneMessage(Run(Tracer({"--calls", "--skip", "nothing_*", program})), 125, "nothing_*",
                   "list");
  ExpectOneMessage(Run(Tracer({"--calls=/(/", program})), 125, "regular expression", "glob");
  ExpectOneMessage(Run(Tracer({"--depth", "3", program})), 125, "--depth", "add --calls");
  ExpectOneMessage(Run(Tracer({"--calls", "-a"})), 125, "--system-wide", "--sample");
  ExpectOneMessage(Run(Tracer({"--calls", "main", "--", program})), 127, "main", "--calls=main");
  EXPECT_EQ(scratch.Read("weft.data"), "the last recording");
}

TEST_F(TraceChoice, APatternWaitsWhereItsModuleMayComeLater) {
  const std::string program = Workload("recursion");
  Shell(fmt::format("printf '#!/bin/sh\\n{0}\\n' >script; echo {0} >bare; chmod +x script bare",
                    program));
  for (const Argv& command :
       {Argv{"./script"}, Argv{"./bare"}, Argv{"--pending", "env", program}}) {
    Trace(Argv{"--calls=recurse_bottom"} + command);
    EXPECT_EQ(Calls(), (Counts{{"recurse_bottom", 1}}));
    EXPECT_EQ(GapCount("unmatched_patterns"), 0);
  }
  Trace({"--calls=main", "--calls=*@libnever.so", program});
  EXPECT_THAT(GapText("unmatched_patterns"), HasSubstr("*@libnever.so"));
}

TEST_F(TraceChoice, ACommandThatCannotStartFailsAsItWouldUntraced) {
  Shell(
      fmt::format("printf '#!/no/such/shell\\n' >script; chmod +x script; "
                  "sed s/libc.so.6/libq.so.6/ {} >broken; chmod +x broken",
                  Workload("recursion")));
  ExpectOneMessage(Run(Tracer({"--calls", "./script"})), 127, "interpreter", "#!");
  const Outcome outcome = Run(Tracer({"--calls", "./broken"}));
  EXPECT_EQ(outcome.status, 127);
  EXPECT_THAT(outcome.err, HasSubstr("libq.so.6"));
}

TEST_F(TraceChoice, BothClocksAgreeWithTheProgramsOwn) {
  for (const char* clock : {"auto", "monotonic"}) {
    SCOPED_TRACE(clock);
    Child recorder =
        Start(Tracer({"--calls=obedient_step", "--clock", clock, Workload("obedient")}));
    recorder.Type("work 1\nclock\nnest\nclock\nwork 1\nclock\n");
    const Outcome outcome = recorder.Finish();
    std::vector<int64_t> own;
    for (std::string_view line : Split(outcome.out, '\n')) {
      if (TakeWord(line) == "clock")
        own.push_back(ParseInteger<int64_t>(TakeWord(line)).value_or(0));
    }
    const std::vector<Json> events = Events();
    ASSERT_EQ(events.size(), 4);
    ASSERT_EQ(own.size(), 3);
    const int64_t start = Info()["start_monotonic_ns"];
    EXPECT_LT(start + events[1].value("time_ns", 0L), own[0]);
    EXPECT_GT(start + events[2].value("time_ns", 0L), own[1]);
    EXPECT_LT(start + events[3].value("time_ns", 0L), own[2]);
    EXPECT_GT(WeftJson({"report"})["call_cost_ns"], 1);
  }
}

TEST_F(TraceChoice, TimeSpentPatchingInsideACallIsAGap) {
  for (const bool loads : {false, true}) {
    Child recorder = Start(Tracer({"--calls", Workload("obedient")}));
    if (loads) recorder.Type(fmt::format("load {}\n", Workload("plugin-alpha.so")));
    EXPECT_EQ(recorder.Finish().status, 4);
    EXPECT_EQ(GapCount("paused") > 0, loads);
  }
}

using TraceClock = RootTraceTest;

TEST_F(TraceClock, IsMonotonicWhereTheKernelDistrustsTheCycleCounter) {
  if (!kOnX86) GTEST_SKIP() << "the kernel always trusts this CPU's counter";
  if (Run({"unshare", "-m", "true"}).status != 0) GTEST_SKIP() << "needs a mount namespace";
  for (const auto& [source, clock] : {std::pair{"hpet", "monotonic"}, {"tsc", "cycle counter"}}) {
    scratch.Write("source", source);
    const Outcome outcome = Run(
        {"unshare", "-m", "sh", "-ec",
         fmt::format("for file in /sys/devices/system/clocksource/*/[ac]*_clocksource; do mount "
                     "--bind source $file; done; {} record --calls {}",
                     weft, Workload("recursion"))});
    ExpectStatedCalls(outcome.out);
    EXPECT_THAT(Info().dump(), HasSubstr(fmt::format(R"("clock":"{}")", clock)));
  }
}

class TracedAndSampled : public TraceTest {
 protected:
  void SetUp() override {
    TraceTest::SetUp();
    launch.before_exec = nullptr;
    const Json sampling = IsSkipped() ? Json() : WeftJson({"doctor"})["checks"][0];
    if (!IsSkipped() && !sampling["works"]) GTEST_SKIP() << sampling["detail"];
  }
};

// Nearly all of this program's time is in stubs and the runtime.
TEST_F(TracedAndSampled, StacksShowNoStub) {
  for (const char* clock : {"auto", "monotonic"}) {
    SCOPED_TRACE(clock);
    ExpectStatedCalls(Record({"--sample", "-e", "cpu-clock:u", "--calls", "--clock", clock, "env",
                              Workload("callbench"), "5000000"})
                          .out);
    const Stacks stacks = Folded({"--thread", "callbench"});
    EXPECT_GT(stacks.With(";main;bench_leaf;"), 20) << stacks;
    EXPECT_EQ(stacks.With("[unknown]") + stacks.With("[anonymous]") + stacks.With("weft"), 0)
        << stacks;
    EXPECT_EQ(GapCount("unknown_code"), 0);
    EXPECT_EQ(stacks.With(";bench_leaf;"), stacks.With(";main;bench_leaf;")) << stacks;
    EXPECT_LE(stacks.With("[truncated]"), 1) << stacks;
  }
}

// A timer that is due at a stop fires on the first instruction after it.
TEST_F(TracedAndSampled, NoSampleShowsTheSystemCallsThatWeftHasAThreadMake) {
  if (ReadNumberFile("/proc/sys/kernel/perf_event_max_sample_rate") < 20000) {
    GTEST_SKIP() << "the kernel has lowered its highest sampling rate";
  }
  Record({"--sample", "-e", "cpu-clock:u", "-F", "20000", "--calls", "sh", "-c",
          "for i in $(seq 20); do /bin/true; done"});
  int in_loader = 0;
  for (const Json& event : Events({"-e", "cpu-clock:u"})) {
    const Json& stack = event["stack"];
    if (!stack[0]["module"].get<std::string>().starts_with("ld-")) continue;
    ++in_loader;
    EXPECT_FALSE(stack[0]["name"] == "[unknown]" && stack.back()["name"] == "[truncated]") << stack;
  }
  EXPECT_GT(in_loader, 10);
}

TEST_F(TracedAndSampled, AnOptionOfSamplingAsksForItAndTheProcessIsListedOnce) {
  for (const Argv& option : {Argv{"-F", "2000"}, Argv{"-c", "500000"}, Argv{"--stack-size", "8K"},
                             Argv{"--buffer-size", "4M"}, Argv{"--lazy-conversion"}}) {
    SCOPED_TRACE(option.front());
    Trace(option + Argv{"--calls=big_leaf", Workload("shares"), "0.1"});
    const Json info = Info();
    EXPECT_GT(info["counts"]["samples"], 0);
    EXPECT_GT(info["counts"]["calls"], 0);
    EXPECT_EQ(
        std::ranges::count(info["processes"], "shares", [](const Json& p) { return p["name"]; }), 1)
        << info["processes"];
  }
}

TEST_F(TracedAndSampled, NeitherIsAppendedToTheOther) {
  Trace({"--calls", Workload("recursion")});
  ExpectOneMessage(Run(Recorder({"--append", "true"})), 125, "has no samples", "-o");
  Record({"-e", "page-faults", "true"});
  ExpectOneMessage(Weft({"record", "--append", "--calls", "true"}), 125, "would have none",
                   "-e page-faults");
}

TEST_F(TracedAndSampled, SamplesFallWithinTheCallsThatTheyShow) {
  Record({"--sample", "--calls=big_leaf", Workload("shares"), "0.3"});
  bool in_call = false;
  int inside = 0;
  int outside = 0;
  for (const Json& event : Events()) {
    if (event["type"] != "sample") {
      in_call = event["type"] == "enter";
    } else if (event.dump().find("big_leaf") != std::string::npos) {
      ++(in_call ? inside : outside);
    }
  }
  EXPECT_GT(inside, 30);
  EXPECT_LE(outside, 1);  // a sample in a stub, just before the entry or after the exit
}

}  // namespace
}  // namespace weft::testing
