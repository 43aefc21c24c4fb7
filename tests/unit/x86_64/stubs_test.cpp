// Plans are applied to libraries in this process, which are then run.
#include <gmock/gmock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <map>

#include "base/files.h"
#include "binary/call_frame_info.h"
#include "support/scratch.h"
#include "unit/subjects.h"
#include "unit/x86_64/patched_library.h"

namespace weft::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string BuildLibrary(const Scratch& scratch, const std::string& command, const char* source) {
  std::string path = scratch / "subject.so";
  Shell(fmt::format("{} -w -shared -fPIC {} -lstdc++ -o {}", command, SubjectPath(source), path));
  return path;
}

class Handwritten : public ::testing::Test {
 protected:
  void ExpectCall(const char* function, long argument, long result, std::string_view events) {
    SCOPED_TRACE(function);
    EXPECT_EQ(library.Call(function, argument), result);
    EXPECT_EQ(library.TakeEventText(), events);
    const PatchedLibrary::Steps steps = library.Step(function, argument);
    EXPECT_GT(steps.in_stubs, 0);
    EXPECT_THAT(steps.lost, IsEmpty());
    library.TakeEvents();
  }

  uint32_t Index(std::string_view name) { return FunctionNamed(library.planner(), name); }
  uint64_t Address(std::string_view name) {
    return library.planner().functions()[Index(name)].address;
  }

  Scratch scratch;
  PatchedLibrary library{BuildLibrary(scratch, "gcc -nostartfiles", "handwritten.s")};
};

TEST_F(Handwritten, TightFunctionsAreTraced) {
  library.Apply(RequestAll(library.planner()));
  ExpectCall("increment", 1, 2, "enter increment, return increment");
  ExpectCall("skips_lock", 0, 1, "enter skips_lock, return skips_lock");
  ExpectCall("skips_lock", 1, 2, "enter skips_lock, return skips_lock");
  for (const auto& [name, result] : {std::pair("call_at_once", 3),
                                     {"indirect_call_at_once", 3},
                                     {"needs_hop", 5},
                                     {"borrows_island", 2},
                                     {"lends_island", 5},
                                     {"loops_to_first_call", 2}}) {
    ExpectCall(name, 1, result,
               fmt::format("enter {0}, enter increment, return increment, return {0}", name));
  }
}

TEST_F(Handwritten, UntracedNeighbourLendsRoom) {
  library.Apply({.functions = {Index("borrows_island")}});
  ExpectCall("borrows_island", 1, 2, "enter borrows_island, return borrows_island");
  ExpectCall("lends_island", 1, 5, "");
}

TEST_F(Handwritten, CallMakesRoomForAnIsland) {
  library.Apply({.functions = {Index("hops_under_call")}});
  ExpectCall("hops_under_call", 1, 5, "enter hops_under_call, return hops_under_call");
}

TEST_F(Handwritten, GapAfterASectionIsRoom) {
  library.Apply({.functions = {Index("ends_before_gap")}});
  ExpectCall("ends_before_gap", 1, 3, "enter ends_before_gap, return ends_before_gap");
}

TEST_F(Handwritten, ANamedColdPartNeedsNoRoomOfItsOwn) {
  library.Apply({.functions = {Index("has_tiny_cold_part")}});
  for (const auto& [argument, result] : {std::pair(0, 0), {1, 3}}) {
    ExpectCall("has_tiny_cold_part", argument, result,
               "enter has_tiny_cold_part, return has_tiny_cold_part");
  }
}

TEST_F(Handwritten, LoopIsNoCallButSelfTailCallIs) {
  library.Apply(RequestAll(library.planner()));
  ExpectCall("loop_to_entry", 5, 0, "enter loop_to_entry, return loop_to_entry");
  ExpectCall("self_tail_call", 2, 1,
             "enter self_tail_call, tail self_tail_call, enter self_tail_call, "
             "return self_tail_call");
}

TEST_F(Handwritten, EntryAfterAPushHasTheStackPointerOfTheReturn) {
  library.Apply({.functions = {Index("loops_to_first_call")}});
  library.Call("loops_to_first_call", 3);
  const std::vector<PatchedLibrary::Event> events = library.TakeEvents();
  ASSERT_EQ(events.size(), 2U);
  EXPECT_EQ(events[0].stack_pointer, events[1].stack_pointer);
}

TEST_F(Handwritten, ConditionalTailCallIsLoggedOnlyWhenTaken) {
  library.Apply({.functions = {Index("tail_if_odd")}});
  ExpectCall("tail_if_odd", 2, 2, "enter tail_if_odd, return tail_if_odd");
  ExpectCall("tail_if_odd", 3, 4, "enter tail_if_odd, tail tail_if_odd");
}

TEST_F(Handwritten, FlagsAndRedZoneSurvive) {
  library.Apply(RequestAll(library.planner()));
  EXPECT_EQ(library.Call("keeps_flags_and_red_zone", 4), 5);
  EXPECT_EQ(library.Call("keeps_flags_and_red_zone", 7), 7);
  EXPECT_EQ(library.TakeEvents().size(), 8U);
}

TEST_F(Handwritten, BranchMarkStaysInPlace) {
  const auto plan = library.Apply({.functions = {Index("marked")}});
  ExpectCall("marked", 1, 3, "enter marked, return marked");
  EXPECT_EQ(plan->Link({}).writes.front().address, Address("marked") + 4);
}

TEST_F(Handwritten, JumpFromAnUnrequestedFunctionStillArrives) {
  library.Apply({.functions = {Index("is_joined")}});
  ExpectCall("is_joined", 1, 4, "enter is_joined, return is_joined");
  ExpectCall("joins_other", 1, 102, "return is_joined");
}

TEST_F(Handwritten, HooksRunBeforeSystemCallsAndEntries) {
  PatchRequest request{.functions = {Index("only_returns")},
                       .hooks = {{Address("only_returns"), HookKind::kLoaderChanged},
                                 {Address("one_byte"), HookKind::kFindObject}}};
  for (const uint64_t address :
       library.planner().FindSystemCalls(std::array<uint32_t, 1>{SYS_getpid})) {
    request.hooks.push_back({address, HookKind::kSystemCall});
  }
  const auto plan = library.Apply(request);
  ASSERT_EQ(plan->refused_hooks().size(), 1U);
  EXPECT_EQ(plan->refused_hooks().front().address, Address("one_byte"));
  ExpectCall("asks_pid", 0, getpid(), "hook 0 39");
  ExpectCall("asks_by_copy", 0, getppid(), "hook 0 39");
  library.Call("only_returns", 0);
  EXPECT_THAT(library.TakeEventText(),
              ::testing::MatchesRegex("hook 1 [0-9]+, enter only_returns, return only_returns"));
}

TEST_F(Handwritten, StubsAreAnElfFileThatLibdwCanRead) {
  library.Apply({.functions = {Index("increment")}});
  const Binary stubs{OpenFile::Adopt(MemoryFile(library.patch().stubs))};
  const std::unique_ptr<ElfFile> elf = stubs.OpenElf();
  const ElfSection* text = elf->FindSection(".text");
  ASSERT_NE(text, nullptr);
  const auto row = CallFrameInfo(stubs, *elf).RowAt(text->header.sh_addr, 17);
  ASSERT_TRUE(row);
  EXPECT_TRUE(row->signal_frame);
  EXPECT_THAT(row->registers[16].location,
              ::testing::Contains(
                  ::testing::Field(&Dwarf_Op::number, library.patch().writes.front().address)));
}

// A library of one four-byte function, between `before` and a section that follows at once.
std::string BuildTinyLibrary(const Scratch& scratch, std::string_view before,
                             std::string_view flags) {
  const std::string source = scratch.Write("tiny.s", fmt::format(R"(
    {}
    .balign 4
    .globl tiny
    .type tiny, @function
    tiny: .cfi_startproc
    lea 1(%rdi), %eax
    ret
    .cfi_endproc
    .size tiny, . - tiny
    .section .note.GNU-stack, "", @progbits)",
                                                                 before));
  Shell(fmt::format("gcc -shared {1} {0} -o {0}.so", source, flags));
  return source + ".so";
}

TEST(TinyLibrary, HopsIntoStartUpCodeAndUnwindsFromThere) {
  for (const char* flags : {"", "-s"}) {
    const Scratch scratch;
    PatchedLibrary library(BuildTinyLibrary(scratch, "", flags));
    const auto plan = library.Apply({.functions = {FunctionNamed(library.planner(), "tiny")}});
    EXPECT_THAT(plan->refused_functions(), IsEmpty());
    EXPECT_EQ(library.Call("tiny", 1), 2);
    EXPECT_EQ(library.TakeEventText(), "enter tiny, return tiny");
    const PatchedLibrary::Steps steps = library.Step("tiny", 1);
    EXPECT_GT(steps.in_stubs, 0);
    EXPECT_THAT(steps.lost, IsEmpty());
  }
}

TEST(TinyLibrary, TakesOnlyPaddingThatNeverRunsAndCanBeDescribed) {
  for (const auto& [before, refusals] :
       {std::pair("ret; .fill 7, 1, 0x90", 0U),
        {"ret; .fill 3, 1, 0x90", 1U},
        {"push %rax; .fill 7, 1, 0x90", 1U},
        {"jz 1f; ret; 1: .fill 9, 1, 0x90", 1U},
        {"ret; .fill 7, 1, 0x90; pop %rax; pop %rax; pop %rax; ret", 1U},
        {"1: ret; .fill 9, 1, 0x90; jmp 1b", 1U}}) {
    const Scratch scratch;
    const auto planner = OpenPlanner(BuildTinyLibrary(scratch, before, "-nostdlib")).value();
    EXPECT_EQ(planner->Plan(RequestAll(*planner))->refused_functions().size(), refusals) << before;
  }
}

TEST(LargeLibrary, IsPlannedInTwoHalvesThatWorkTogether) {
  const Scratch scratch;
  const std::string filler = scratch.Write("filler.s", R"(
    .type filler, @function
    filler: .cfi_startproc
    .fill 100000, 3, 0xc0ff48
    ret
    .cfi_endproc
    .size filler, . - filler
    .section .note.GNU-stack, "", @progbits)");
  PatchedLibrary library(BuildLibrary(scratch, "gcc -O2 " + filler, "shapes.c"));
  const long untraced = library.Call("run", 5);
  library.Apply(RequestAll(library.planner(), /*imports=*/true));
  EXPECT_EQ(library.Call("run", 5), untraced);
  EXPECT_THAT(library.TakeEventText(), HasSubstr("enter getpid, return getpid"));
  EXPECT_THAT(library.Step("run", 1).lost, IsEmpty());
}

// Counts the entries, and expects each exit to be that of the latest open call, at the same stack
// pointer.
std::map<std::string, int> CountPairedCalls(const std::vector<PatchedLibrary::Event>& events) {
  std::map<std::string, int> counts;
  std::vector<std::pair<std::string, uint64_t>> open;
  for (const auto& [text, stack_pointer] : events) {
    const std::pair call(text.substr(text.find(' ') + 1), stack_pointer);
    if (text.starts_with("enter") || text.starts_with("untimed")) {
      ++counts[call.first];
      if (text.starts_with("enter")) open.push_back(call);
    } else if (!open.empty() && open.back() == call) {
      open.pop_back();
    } else {
      EXPECT_EQ(text, "return strtol") << "only an import's return may stray";
    }
  }
  EXPECT_THAT(open, IsEmpty());
  return counts;
}

class CompiledLibrary : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!HasProgram(GetParam().substr(0, GetParam().find(' ')))) {
      GTEST_SKIP() << "that compiler is not installed";
    }
  }

  Scratch scratch;
};

void ExpectImportCounts(std::map<std::string, int>& counts) {
  for (const char* name : {"getpid", "getppid", "qsort"}) EXPECT_EQ(counts[name], 20) << name;
  EXPECT_EQ(counts["strtol"], 50);
}

TEST_P(CompiledLibrary, RunsAsBeforeAndUnwindsFromEveryInstruction) {
  PatchedLibrary library(BuildLibrary(scratch, GetParam(), "shapes.c"));
  const long untraced = library.Call("run", 20);
  library.Apply(RequestAll(library.planner(), /*imports=*/true));
  EXPECT_EQ(library.Call("run", 20), untraced);
  std::map<std::string, int> counts = CountPairedCalls(library.TakeEvents());
  for (const char* name : {"leaf_switch", "framed_switch", "switch_with_holes", "interpret",
                           "threaded", "with_cold_part", "maybe_tail", "spin", "use_imports"}) {
    EXPECT_EQ(counts[name], 20) << name;
  }
  ExpectImportCounts(counts);
  const PatchedLibrary::Steps steps = library.Step("run", 2);
  EXPECT_GT(steps.in_stubs, 500);
  EXPECT_THAT(steps.lost, IsEmpty());
}

TEST_P(CompiledLibrary, ImportsAreTracedWithoutAnyFunction) {
  PatchedLibrary library(BuildLibrary(scratch, GetParam(), "shapes.c"));
  const auto plan = library.Apply({.imports = RequestAll(library.planner(), true).imports});
  EXPECT_THAT(plan->refused_import_calls(), IsEmpty());
  library.Call("run", 20);
  const std::vector<PatchedLibrary::Event> events = library.TakeEvents();
  EXPECT_EQ(events.at(0).text + ", " + events.at(1).text, "enter getpid, return getpid");
  std::map<std::string, int> counts = CountPairedCalls(events);
  ExpectImportCounts(counts);
}

TEST_P(CompiledLibrary, ExceptionsPassThrough) {
  PatchedLibrary library(BuildLibrary(scratch, GetParam(), "landing_pads.cpp"));
  const long untraced = library.Call("run", 20);
  library.Apply(RequestAll(library.planner(), /*imports=*/true));
  EXPECT_EQ(library.Call("run", 20), untraced);
  const std::string events = library.TakeEventText();
  EXPECT_THAT(events, HasSubstr("enter __cxa_throw"));
  EXPECT_THAT(events, HasSubstr("return catch_some"));
}

INSTANTIATE_TEST_SUITE_P(By, CompiledLibrary,
                         ::testing::Values("gcc -O0", "gcc -O2", "gcc -Os -Wl,-z,now",
                                           "gcc -O2 -fno-plt",
                                           "gcc -O2 -fcf-protection -Wl,-z,ibtplt", "clang -O2",
                                           "clang -Os -fno-plt"),
                         [](const ::testing::TestParamInfo<std::string>& command) {
                           std::string name = command.param;
                           std::erase_if(name, [](char c) { return std::isalnum(c) == 0; });
                           return name;
                         });

}  // namespace
}  // namespace weft::testing
