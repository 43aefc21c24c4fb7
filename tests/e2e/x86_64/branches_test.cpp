// --branches, in a weft whose Intel PT the test plays: it single-steps the program, and writes the
// packets into rings that are files. Breakpoints, switches, mappings and clocks are the kernel's.
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/clock.h"
#include "base/files.h"
#include "base/mapping.h"
#include "base/text.h"
#include "e2e/weft_test.h"
#include "support/simulated_rings.h"
#include "support/x86_64/pt_writer.h"

namespace weft::testing {
namespace {

constexpr size_t kSimulatedRingSize = 64 << 10;

class SimulatedPt : public AnyUserTest {
 protected:
  void SetUp() override {
    AnyUserTest::SetUp();
    if (IsSkipped()) return;
    simulated = scratch / "bin/simulated";
    std::filesystem::copy_file(WEFT_BINARY_DIR "/tests/weft_simulated_pt", simulated);
    stepped = Workload("stepped");
    launch.environment.push_back(fmt::format("{}={}", kSimulatedRingsVariable, scratch.path()));
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); ++cpu) {
      const std::string path = scratch.Write(std::to_string(cpu), "");
      std::filesystem::resize_file(path, kControlPageSize + kSimulatedRingSize);
      std::filesystem::permissions(path, std::filesystem::perms::all);
      const UniqueFd file(open(path.c_str(), O_RDWR | O_CLOEXEC));
      rings_.push_back(Mapping::Shared(file.get(), FileSize(file.get())));
      writers.emplace_back(PtWriter::Options{.interrupt_period = 500});
    }
  }

  Argv Branches(const Argv& arguments) {
    overwrites_ = std::ranges::count(arguments, "--window") > 0;
    return Argv{simulated, "record", "--branches"} + arguments;
  }

  // As if the program had run that just now, on the first or second CPU that it may use.
  void Play(SteppedProgram& program, std::span<const Executed> run, char nth_cpu = '0',
            int times = 1) {
    int64_t cpu = program.Obey(nth_cpu);
    if (cpu < 0) cpu = program.Obey('0');
    const int64_t tsc = program.Obey('t');
    for (int i = 0; i < times; ++i) writers[cpu].Run(run, tsc);
    char* memory = static_cast<char*>(rings_[cpu].data());
    WriteToRing(*reinterpret_cast<perf_event_mmap_page*>(memory),
                {memory + kControlPageSize, kSimulatedRingSize}, overwrites_,
                writers[cpu].TakeBytes());
  }

  int CallsOf(std::string_view name, const Argv& filter = {}) const {
    return Row(WeftJson(Argv{"report"} + filter)["functions"], name).value("calls", 0);
  }

  void ExpectWork(int times, const Argv& filter = {}) const {
    EXPECT_EQ(CallsOf("descend", filter), 100 * times);
    EXPECT_EQ(CallsOf("qsort", filter), times);
    EXPECT_EQ(CallsOf("look_outside", filter), times);
  }

  // With times on CLOCK_MONOTONIC.
  std::vector<Json> Triggers() const {
    std::vector<Json> triggers = Events();
    std::erase_if(triggers, [](const Json& event) { return event["type"] != "trigger"; });
    const int64_t start_ns = Info()["start_monotonic_ns"];
    for (Json& trigger : triggers)
      trigger["time_ns"] = start_ns + trigger["time_ns"].get<int64_t>();
    return triggers;
  }

  std::string simulated;
  std::string stepped;
  std::vector<PtWriter> writers;

 private:
  std::vector<Mapping> rings_;
  bool overwrites_ = false;
};
FOR_BOTH_USERS(SimulatedPt);

#define STEP_OR_SKIP(run, program)                               \
  const std::vector<Executed> run = (program).StepThroughWork(); \
  if ((run).empty()) GTEST_SKIP() << "needs ptrace"

TEST_P(SimulatedPt, AStreamedCommandGivesARecordingThatStandsAlone) {
  Child recorder = Start(Branches({"--", stepped}));
  SteppedProgram program(recorder);
  STEP_OR_SKIP(run, program);
  const int64_t before_ns = program.Obey('n');
  for (size_t from = 0; from < run.size(); from += 700) {
    Play(program, std::span(run).subspan(from, std::min<size_t>(700, run.size() - from)),
         from % 1400 == 0 ? '0' : '1');
  }
  const int64_t after_ns = program.Obey('n');
  const Outcome outcome = recorder.Finish();
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("experimental"));
  std::filesystem::remove(stepped);

  ExpectWork(1);
  EXPECT_THAT(Weft({"replay"}).out, HasSubstr("sort_numbers"));
  const Json info = Info();
  size_t steps = 0;
  for (const PtWriter& writer : writers) steps += writer.steps().size();
  EXPECT_EQ(info["counts"]["branches"], steps);
  EXPECT_EQ(info["counts"]["decode_errors"], 0);
  EXPECT_EQ(GapCount("lost_branches"), 0);
  for (const Json& event : Events()) {
    if (event["type"] != "enter" || event["name"] != "leap") continue;
    EXPECT_EQ(event["tid"], program.pid());
    const int64_t time_ns =
        info["start_monotonic_ns"].get<int64_t>() + event["time_ns"].get<int64_t>();
    EXPECT_TRUE(time_ns > before_ns && time_ns < after_ns);
  }
}

TEST_P(SimulatedPt, AFullRingIsAGapAndTheStreamGoesOn) {
  Child target = Start({stepped});
  SteppedProgram program(target);
  STEP_OR_SKIP(run, program);
  Child recorder = Start(Branches({"--tid", std::to_string(program.pid())}));
  recorder.AwaitErr("recording branches");
  Play(program, run, '0', /*times=*/100);
  const std::string ring = scratch / std::to_string(program.Obey('0'));
  ASSERT_TRUE(Eventually([&] {
    perf_event_mmap_page control{};
    ReadFile(ring).value().copy(reinterpret_cast<char*>(&control), sizeof control);
    return control.aux_tail == control.aux_head;
  }));
  Play(program, run, '0', /*times=*/2);
  target.Finish();
  ASSERT_EQ(recorder.Finish().status, 0);
  EXPECT_EQ(GapCount("lost_branches"), 1);
  EXPECT_EQ(Info()["counts"]["decode_errors"], 0);
  EXPECT_GT(CallsOf("look_outside"), 2);
  EXPECT_LT(CallsOf("look_outside"), 100);
}

TEST_P(SimulatedPt, EachSnapshotHasWhatTheRingsHeldAtItsBreakpoint) {
  Child target = Start({stepped});
  SteppedProgram program(target);
  STEP_OR_SKIP(run, program);
  Child recorder = Start(Branches({"-p", std::to_string(program.pid()), "--window", "60s",
                                   "--trigger", "call:culprit", "--snapshots", "2"}));
  recorder.AwaitErr("recording branches");
  Play(program, run, '0');
  const int64_t before_ns = program.Obey('n');
  const int64_t after_ns = program.Obey('c');
  recorder.AwaitErr("snapshot 1");
  Play(program, run, '1');
  Play(program, run, '0');
  program.Obey('T');
  ASSERT_EQ(recorder.Finish().status, 0);
  EXPECT_GT(program.Obey('c'), 0);

  const std::vector<Json> triggers = Triggers();
  ASSERT_EQ(triggers.size(), 2);
  EXPECT_TRUE(triggers[0]["time_ns"] > before_ns && triggers[0]["time_ns"] < after_ns);
  EXPECT_EQ(triggers[0]["tid"], program.pid());
  EXPECT_NE(triggers[1]["tid"], program.pid());
  ExpectWork(1, {"--snapshot", "1"});
  ExpectWork(3);
  EXPECT_EQ(GapCount("short_window"), 0);
  EXPECT_THAT(Weft({"replay"}).out, HasSubstr("culprit was called"));
}

TEST_P(SimulatedPt, ARingThatHasOverwrittenItselfIsAShortWindow) {
  Child recorder = Start(Branches({"--window", "60s", "--trigger", "signal:USR1", "--", stepped}));
  SteppedProgram program(recorder);
  STEP_OR_SKIP(run, program);
  Play(program, run, '0', /*times=*/100);
  recorder.Signal(SIGUSR1);
  recorder.AwaitErr("snapshot 1");
  ASSERT_EQ(recorder.Finish().status, 0);
  EXPECT_GT(GapCount("short_window"), 0);
  EXPECT_EQ(Info()["counts"]["decode_errors"], 0);
  EXPECT_GT(CallsOf("look_outside"), 2);
  EXPECT_LT(CallsOf("look_outside"), 100);
}

TEST_P(SimulatedPt, BreakpointsAreSetBeforeACommandsFirstCallAndFollowItsForks) {
  const Outcome outcome = Run(Branches({"--window", "1s", "--trigger", "call:culprit", "--trigger",
                                        "call:execlp", "--snapshots", "9", "--", stepped, "cTFX"}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const std::vector<Json> triggers = Triggers();
  ASSERT_EQ(triggers.size(), 4);
  EXPECT_EQ(triggers[0]["pid"], triggers[0]["tid"]);
  EXPECT_NE(triggers[1]["pid"], triggers[1]["tid"]);
  EXPECT_NE(triggers[2]["pid"], triggers[0]["pid"]);
  EXPECT_EQ(triggers[3]["name"], "call:execlp");
  EXPECT_EQ(GapCount("unfollowed_tasks"), 1);
}

TEST_P(SimulatedPt, ASlowCallFiresAtItsReturnAndKeepsItsEntry) {
  const Outcome outcome = Run(Branches({"--window", "1ms", "--trigger", "slow:590ms:linger",
                                        "--snapshots", "3", "--", stepped, "qqsq"}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json snapshots = Info()["snapshots"];
  ASSERT_EQ(snapshots.size(), 1);
  EXPECT_GE(snapshots[0]["to_ns"].get<uint64_t>() - snapshots[0]["from_ns"].get<uint64_t>(),
            600 * kMillisecond);
}

TEST_P(SimulatedPt, AMarkerIsOnOnlyWhileItIsATrigger) {
  Child target = StartAttachable({stepped});
  SteppedProgram program(target);
  Child recorder = Start(Branches(
      {"-p", std::to_string(program.pid()), "--window", "1s", "--trigger", "marker:stepped:here"}));
  recorder.AwaitErr("recording branches");
  EXPECT_EQ(program.Obey('e'), 1);
  const int64_t before_ns = program.Obey('n');
  program.Obey('m');
  ASSERT_EQ(recorder.Finish().status, 0);
  EXPECT_EQ(program.Obey('e'), 0);
  ASSERT_EQ(Triggers().size(), 1);
  EXPECT_GT(Triggers()[0]["time_ns"], before_ns);
}

TEST_P(SimulatedPt, WhatCannotBeDoneSoundlyIsRefusedBeforeTheProgramRuns) {
  scratch.Write("input", "p");
  const auto refuses = [&](const Argv& arguments, std::string_view cause, std::string_view remedy) {
    const Outcome outcome = Run(Argv{"sh", "-c", "exec \"$@\" <input", "sh"} +
                                Branches(arguments + Argv{"--", stepped}));
    ExpectOneMessage(outcome, 125, cause, remedy);
    EXPECT_EQ(outcome.out, "");
  };
  const Argv trigger = {"--window", "1s", "--trigger"};
  refuses(trigger + Argv{"call:*"}, "where the CPU has 4", "match fewer");
  refuses(trigger + Argv{"call:culprti"}, "did you mean culprit", "--pid");
  refuses(trigger + Argv{"marker:stepped:there"}, "did you mean stepped:here", "--pid");
  refuses(trigger + Argv{"slow:1ms:hand_over"}, "ends by a jump", "--calls");
  refuses({"--calls"}, "cannot be combined", "one or the other");
  refuses({"--probe", "culprit"}, "cannot be combined", "one or the other");
  EXPECT_FALSE(std::filesystem::exists(scratch / "weft.data"));
}

TEST_P(SimulatedPt, ACpuThatTracesNothingIsAGap) {
  ASSERT_EQ(Run(Branches({"--", stepped, "w"})).status, 0);
  EXPECT_EQ(GapCount("lost_branches"), 1);
  ASSERT_EQ(Run(Branches({"--paused", "--", stepped, "w"})).status, 0);
  EXPECT_EQ(GapCount("lost_branches"), 0);
}

TEST_P(SimulatedPt, CtlTakesSnapshotsAndPatchesNothing) {
  Child recorder = Start(Branches({"--window", "60s", "--snapshots", "2", "--", stepped}));
  SteppedProgram program(recorder);
  STEP_OR_SKIP(run, program);
  const std::string pid = std::to_string(recorder.pid());
  EXPECT_THAT(Weft({"ctl", pid, "enable", "--calls=work"}).err, HasSubstr("cannot be combined"));
  Play(program, run);
  EXPECT_EQ(Weft({"ctl", pid, "snapshot"}).status, 0);
  ExpectWork(1);
}

using WithoutIntelPt = WeftTest;

TEST_F(WithoutIntelPt, BranchesPointsToCallsAndStartsNothing) {
  if (std::filesystem::exists("/sys/bus/event_source/devices/intel_pt")) {
    GTEST_SKIP() << "this machine has Intel PT";
  }
  ExpectOneMessage(Weft({"record", "--branches", "--", "touch", "ran"}), 125, "has no Intel PT",
                   "--calls --window");
  EXPECT_EQ(scratch.List(), std::vector<std::string>{"bin"});
  EXPECT_THAT(Weft({"doctor"}).out, HasSubstr("no   Intel PT"));
  EXPECT_THAT(Weft({"record", "--help"}).out, HasSubstr("(experimental)"));
}

}  // namespace
}  // namespace weft::testing
