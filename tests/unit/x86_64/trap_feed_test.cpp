// The kernel's traps, on a workload that each test starts.
#include "sample/trap_feed.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "format/file_writer.h"
#include "process/command.h"
#include "sample/perf_event.h"
#include "sample/trap_definitions.h"
#include "support/child.h"
#include "support/guest.h"
#include "support/scratch.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

class Traps : public ::testing::Test {
 protected:
  void SetUp() override {
    if (const auto support = ProbeKernel(); !support.ok()) GTEST_SKIP() << support.status();
    code.Start(sink);
  }

  Trap Breakpoint(uint64_t offset = 0) const {
    return {.kind = Trap::Kind::kBreakpoint, .address = address + offset};
  }

  Trap Uprobe(std::vector<std::string> fetches = {}) const {
    for (const CodeMapping& mapping : ReadCodeMappings(target.pid())) {
      if (address < mapping.start || address >= mapping.end) continue;
      return {.place = fmt::format("/proc/self/fd/{}:{:#x}", file.get(),
                                   address - mapping.start + mapping.file_offset),
              .fetches = std::move(fetches)};
    }
    return {};
  }

  Status Open(TrapFeed::Request request) {
    if (request.target.ids.empty()) request.target = {Target::Kind::kProcesses, {target.pid()}};
    WEFT_ASSIGN(feed, TrapFeed::Start(std::move(request), sink, code,
                                      [this](const TrapHit& hit) { Keep(hit); }));
    return Ok();
  }

  // Each letter once in a test, as its answer stays in the output.
  void Have(std::string_view letters) {
    for (const char letter : letters) {
      target.Type({&letter, 1});
      target.AwaitOut(fmt::format("done {}", letter));
      feed->Drain();
    }
  }

  static std::string DefinitionsOf(int pid, std::string_view table = "uprobe_events") {
    const Tracefs tracefs = Tracefs::Open().value();
    const std::string all = ReadFile(tracefs.PathOf(table)).value();
    std::string found;
    for (const std::string_view line : Split(all, '\n')) {
      if (line.find(fmt::format(":weft/p{}_", pid)) != std::string_view::npos) found += line;
    }
    return found;
  }

  void Keep(const TrapHit& hit) {
    samples.push_back(hit.sample);
    std::string& text = fetched.emplace_back();
    for (const std::optional<std::string_view>& bytes : hit.fetched) {
      text += bytes ? fmt::format("<{}>", Printable(*bytes)) : "null";
    }
  }

  // A copy, so that the uprobes are on a file that no other test runs.
  std::string CopyWorkload() const {
    std::filesystem::copy_file(BuiltWorkload("trapped"), scratch / "a program");
    return scratch / "a program";
  }

  Scratch scratch;
  std::string program = CopyWorkload();
  UniqueFd file = OpenRegularFile(program);
  Child target{{program}, {}};
  uint64_t address = ParseInteger<uint64_t>(target.AwaitOut("visit "), 16).value();
  UniqueFd recording = MemoryFile("");
  FileWriter sink{recording.get(), "recording", {}, {}};
  CodeContext code;
  std::vector<PlacedSample> samples;
  std::vector<std::string> fetched;
  std::unique_ptr<TrapFeed> feed;
};

class Uprobes : public Traps {
 protected:
  void SetUp() override {
    if (!TrapFeed::CanDefineUprobes()) GTEST_SKIP() << "needs root, and a kernel with uprobes";
    Traps::SetUp();
  }
};

class EitherTrap : public Traps, public ::testing::WithParamInterface<Trap::Kind> {
 protected:
  void SetUp() override {
    if (GetParam() == Trap::Kind::kUprobe && !TrapFeed::CanDefineUprobes()) {
      GTEST_SKIP() << "needs root, and a kernel with uprobes";
    }
    Traps::SetUp();
  }
  Trap AtVisit() const { return GetParam() == Trap::Kind::kUprobe ? Uprobe() : Breakpoint(); }
};
INSTANTIATE_TEST_SUITE_P(As, EitherTrap,
                         ::testing::Values(Trap::Kind::kUprobe, Trap::Kind::kBreakpoint),
                         [](const auto& test) {
                           return test.index == 0 ? "Uprobe" : "Breakpoint";
                         });

TEST_P(EitherTrap, GivesRegistersAndAWholeStack) {
  ASSERT_EQ(Open({.traps = {AtVisit()}, .stack_size = 8190}), Ok());
  Have("v");
  feed->Stop();
  ASSERT_THAT(samples, SizeIs(4));
  constexpr int kFirstArgument = 5;
  EXPECT_EQ(samples[2].raw.registers.pc, address);
  EXPECT_EQ(samples[2].raw.registers.values[kFirstArgument], 3);
  EXPECT_NE(feed->StackOf(samples[2]), kEmptyStack);
  EXPECT_THAT(sink.gaps(), IsEmpty());
}

TEST_P(EitherTrap, FollowsThreadsAndForksAndGivesEachHitOnce) {
  ASSERT_EQ(Open({.traps = {AtVisit()}, .of_one_program = true}), Ok());
  Have("tfv");
  EXPECT_TRUE(feed->Covers(target.pid()));
  EXPECT_FALSE(feed->TargetGone());
  EXPECT_EQ(target.Finish().status, 0);
  EXPECT_TRUE(feed->TargetGone());
  feed->Stop();
  EXPECT_EQ(samples.size(), 1000 + 360 + 4);
  EXPECT_THAT(sink.gaps(), IsEmpty());
}

TEST_P(EitherTrap, GrandchildrenLoseNoHitUnlessAGapSaysSo) {
  ASSERT_EQ(Open({.traps = {AtVisit()}}), Ok());
  Have("g");
  feed->Stop();
  if (GetParam() == Trap::Kind::kUprobe && !ProbeKernel()->inherited_reads) {
    ASSERT_THAT(sink.gaps(), SizeIs(1));
    EXPECT_THAT(sink.gaps()[0].remedy, HasSubstr("6.12"));
  } else {
    EXPECT_EQ(samples.size(), 360);
  }
}

TEST_P(EitherTrap, OfOneProgramEndsAtAnExec) {
  ASSERT_EQ(Open({.traps = {AtVisit()}, .of_one_program = true}), Ok());
  Have("v");
  target.Type("x");
  Have("t");
  EXPECT_TRUE(Eventually([&] { return feed->Drain(), !feed->Covers(target.pid()); }));
  EXPECT_EQ(target.Finish().status, 0);
  feed->Stop();
  EXPECT_EQ(samples.size(), 4);
  EXPECT_THAT(sink.gaps(), IsEmpty());
}

TEST_P(EitherTrap, GivesNothingWhileStopped) {
  ASSERT_EQ(Open({.traps = {AtVisit()}, .of_one_program = true, .stopped = true}), Ok());
  Have("t");
  feed->SetStopped(false);
  Have("v");
  feed->SetStopped(true);
  Have("f");
  feed->Stop();
  EXPECT_EQ(samples.size(), 4);
}

TEST_F(Traps, FifthBreakpointIsRefused) {
  const Status status =
      Open({.traps = {Breakpoint(), Breakpoint(1), Breakpoint(2), Breakpoint(3), Breakpoint(4)}});
  EXPECT_THAT(Message(status), HasSubstr("four breakpoints are used up"));
  EXPECT_EQ(Open({.traps = {Breakpoint(), Breakpoint(1), Breakpoint(2), Breakpoint(3)}}), Ok());
}

TEST_F(Traps, HitsThatFindNoRoomAreCounted) {
  ASSERT_EQ(Open({.traps = {Breakpoint()}, .stack_size = 60 << 10}), Ok());
  if (!ProbeKernel()->lost_counts) GTEST_SKIP() << "needs Linux 6.0";
  Have("m");
  feed->Stop();
  uint64_t lost = 0;
  for (const Gap& gap : sink.gaps()) {
    EXPECT_EQ(gap.kind, gap_kind::kLostEvents);
    EXPECT_THAT(gap.detail, HasSubstr("probe hits"));
    lost += gap.count;
  }
  EXPECT_EQ(samples.size() + lost, 20000);
}

TEST_F(Uprobes, TellAFaultFromAnEmptyStringAndKeepTheHit) {
  ASSERT_EQ(Open({.traps = {Uprobe({"%di:u8", "+0(%si):string", "+0(+0(%di)):string"}),
                            Uprobe({"+0(%di):x64"})}}),
            Ok());
  Have("v");
  feed->Stop();
  ASSERT_THAT(samples, SizeIs(8));
  std::vector<std::string> strings;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (samples[i].event == 0) strings.push_back(fetched[i]);
  }
  EXPECT_THAT(strings, ElementsAre("<\\x01><text>null", "<\\x02><>null", "<\\x03>nullnull",
                                   "<\\x04><last>null"));
}

TEST_F(Uprobes, StringIsWholeOrMissing) {
  ASSERT_EQ(Open({.traps = {Uprobe(
                      {"+0(%di):string", "+0(%si):string", "+0(%di):string", "+0(%si):string"})}}),
            Ok());
  Have("l");
  feed->Stop();
  EXPECT_THAT(fetched, ElementsAre("<short><" + std::string(3000, 'a') + "><short>null",
                                   "<short>nullnullnull"));
}

TEST_F(Uprobes, CoverAHeldCommandThroughItsExecs) {
  const Trap trap = Uprobe();
  const std::string script = fmt::format("echo vt | '{}' >/dev/null", program);
  const Argv argv = {"sh", "-c", script};
  const std::unique_ptr<Command> command = Command::Hold(argv, {}).value();
  ASSERT_EQ(Open({.traps = {trap}, .target = {.ids = {command->pid()}, .command = argv}}), Ok());
  ASSERT_EQ(command->Release(), Ok());
  Have("v");  // by a process outside the target
  ASSERT_TRUE(Eventually([&] { return command->PollStatus().has_value(); }));
  feed->Stop();
  EXPECT_EQ(samples.size(), 1004);
}

TEST_F(Uprobes, RejectionGivesTheKernelsReasonAndLeavesNothing) {
  const Status status = Open({.traps = {Uprobe(), Uprobe({"%di:u8", "%nonesuch:u8"})}});
  EXPECT_THAT(Message(status), HasSubstr("Invalid register name, in %nonesuch:u8;"));
  EXPECT_EQ(DefinitionsOf(getpid()), "");
  EXPECT_THAT(Message(Open({.traps = {Uprobe({"%di\n-:other"})}})), HasSubstr("no space"));
}

TEST_F(Uprobes, SweepTakesWhatAKilledRecorderLeftAndNothingElse) {
  const int recorder = fork();
  if (recorder == 0) {
    // Its own, as the fixture's threads did not survive the fork.
    CodeContext own_code;
    own_code.Start(sink);
    const auto own_feed =
        TrapFeed::Start({.traps = {Uprobe()}, .target = {Target::Kind::kProcesses, {target.pid()}}},
                        sink, own_code, [](const TrapHit&) {});
    if (own_feed.ok()) raise(SIGSTOP);
    _exit(1);
  }
  int status = 0;
  ASSERT_EQ(waitpid(recorder, &status, WUNTRACED), recorder);
  ASSERT_TRUE(WIFSTOPPED(status));
  EXPECT_EQ(Open({.traps = {Uprobe()}}), Ok());
  EXPECT_THAT(DefinitionsOf(recorder), Not(IsEmpty()));
  kill(recorder, SIGKILL);
  waitpid(recorder, &status, 0);
  SweepStaleTraps();
  EXPECT_EQ(DefinitionsOf(recorder), "");
  EXPECT_THAT(DefinitionsOf(getpid()), Not(IsEmpty()));
  feed.reset();
  EXPECT_EQ(DefinitionsOf(getpid()), "");
}

TEST_F(Uprobes, SweepSparesADefinitionWithNoEventYet) {
  TrapDefinitions definitions(Tracefs::Open().value());
  ASSERT_TRUE(definitions.Define(Uprobe()).ok());
  SweepStaleTraps();
  EXPECT_THAT(DefinitionsOf(getpid()), Not(IsEmpty()));
}

class GuestKprobes : public Traps {
 protected:
  void SetUp() override {
    if (!IsInGuest()) {
      GTEST_SKIP() << "probes the kernel; run it under scripts/test-guest";
    }
    ASSERT_EQ(TrapFeed::CheckKprobes(), Ok());
    Traps::SetUp();
  }
};

TEST_F(GuestKprobes, GiveArgumentsResultsAndFaults) {
  // Its one argument is the user's registers, in which di is at 112 and orig_ax, 121, at 120.
  const std::string function = "__x64_sys_getpgid";
  const Trap entry{.kind = Trap::Kind::kKprobe,
                   .place = function,
                   .fetches = {"+112(%di):u8", "+120(%di):string", "+121(%di):string",
                               "+0(+0(+112(%di))):string", "+0(+112(%di)):string"}};
  const Trap wild{.kind = Trap::Kind::kKprobe, .place = function, .fetches = {"+0(+112(%di)):u8"}};
  const Trap exit{.kind = Trap::Kind::kKretprobe, .place = function, .fetches = {"$retval:s8"}};
  ASSERT_EQ(Open({.traps = {entry, wild, exit}, .stack_size = 8192}), Ok());
  Have("s");
  feed->Stop();
  ASSERT_THAT(samples, SizeIs(300));
  EXPECT_THAT(fetched, ::testing::Contains("<\\xe8><y><>nullnull"));
  EXPECT_EQ(fetched[2], "<\\xfd>");  // ESRCH
  EXPECT_THAT(samples[0].raw.kernel_frames, Not(IsEmpty()));
  feed->StackOf(samples[0]);
  EXPECT_THAT(sink.gaps(), IsEmpty());
  feed.reset();
  EXPECT_EQ(DefinitionsOf(getpid(), "kprobe_events"), "");
  EXPECT_THAT(Message(Open({.traps = {{.kind = Trap::Kind::kKprobe, .place = "no_such_thing"}}})),
              HasSubstr("Invalid probed address or symbol"));
}

}  // namespace
}  // namespace weft::testing
