// Plans are applied to a library in this process, which is then run.
#include <gmock/gmock.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <map>

#include "patch/patch_ledger.h"
#include "patch/reasons.h"
#include "unit/aarch64/arm_library.h"
#include "unit/subjects.h"

namespace weft::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class ArmStubs : public ::testing::Test {
 protected:
  void Trace(std::initializer_list<std::string_view> names, uint64_t distance = 4 << 20) {
    PatchRequest request;
    for (const std::string_view name : names) request.functions.push_back(Index(name));
    EXPECT_THAT(library.Apply(request, distance)->refused_functions(), IsEmpty());
  }

  void ExpectCall(const std::string& function, long argument, long result, std::string_view calls) {
    SCOPED_TRACE(function);
    EXPECT_EQ(library.Call(function, argument), result);
    EXPECT_EQ(library.TakeCalls(), calls);
    const ArmLibrary::Unwinding unwinding = library.UnwindFromEverywhere(function, argument);
    EXPECT_GT(unwinding.stops, 40);
    EXPECT_THAT(unwinding.lost, IsEmpty());
  }

  void ExpectLeaf(const std::string& function, long argument, long result) {
    ExpectCall(function, argument, result, fmt::format("enter {0}, return {0}", function));
  }

  uint32_t Index(std::string_view name) { return FunctionNamed(library.planner(), name); }

  std::vector<uint64_t> Written() const {
    std::vector<uint64_t> addresses;
    for (const CodeWrite& write : library.patch().writes) {
      addresses.push_back(write.address - library.bias());
    }
    return addresses;
  }

  OwnRuntime runtime{true};
  ArmLibrary library{runtime};
};

TEST_F(ArmStubs, OneInstructionIsRoomEnough) {
  Trace({"only_returns"});
  ExpectLeaf("only_returns", 9, 9);
  EXPECT_THAT(Written(), ElementsAre(library.AddressOf("only_returns")));
}

// Erratum 835769 of the Cortex-A53.
TEST_F(ArmStubs, NoMultiplyAddFollowsALoad) {
  Trace({"starts_with_madd"});
  ExpectLeaf("starts_with_madd", 6, 42);
  constexpr std::string_view kMultiplyAdd("\0\0\0\x9b", 4);
  constexpr std::string_view kNop = "\x1f\x20\x03\xd5";
  const std::string_view stubs = library.patch().stubs;
  const size_t at = stubs.find(kMultiplyAdd);
  ASSERT_NE(at, std::string_view::npos);
  EXPECT_EQ(stubs.substr(at - kNop.size(), kNop.size()), kNop);
}

// The stubs lie beyond the reach of adr, of a literal load and of any conditional jump.
TEST_F(ArmStubs, AddressesAndJumpsMeanWhatTheyDidFromAfar) {
  Trace({"starts_with_adrp", "starts_with_adr", "starts_with_cbz", "starts_with_tbnz"}, 100 << 20);
  ExpectLeaf("starts_with_adrp", 0, -2);
  ExpectLeaf("starts_with_adr", 0, 0xd6);
  ExpectLeaf("starts_with_cbz", 0, 20);
  ExpectLeaf("starts_with_cbz", 1, 10);
  ExpectLeaf("starts_with_tbnz", 1L << 40, 20);
  ExpectLeaf("starts_with_tbnz", 1 << 8, 10);
}

TEST_F(ArmStubs, LiteralsAreLoadedAndLeftAsTheyAre) {
  Trace({"loads_w", "loads_x", "loads_sw", "loads_x16", "loads_s", "loads_d", "loads_q",
         "loads_nothing", "prefetches"});
  constexpr long kReturn = 0xd65f03c0;
  constexpr long kBoth = 0x14000000d65f03c0;
  ExpectLeaf("loads_w", 0, kReturn);
  ExpectLeaf("loads_x", 0, kBoth);
  ExpectLeaf("loads_sw", 0, static_cast<int32_t>(kReturn));
  ExpectLeaf("loads_x16", 0, kBoth);
  ExpectLeaf("loads_s", 0, kReturn);
  ExpectLeaf("loads_d", 0, kBoth);
  ExpectLeaf("loads_q", 0, 7);
  ExpectLeaf("loads_nothing", 5, 5);
  ExpectLeaf("prefetches", 5, 5);
  EXPECT_EQ(Written().size(), 2 * 9U);
}

TEST_F(ArmStubs, FlagsAndScratchRegistersReachTheCallee) {
  Trace({"sets_flags", "takes_flags"});
  const char* calls = "enter sets_flags, tail sets_flags, enter takes_flags, return takes_flags";
  ExpectCall("sets_flags", 5, 5, calls);
  ExpectCall("sets_flags", 6, 304, calls);
}

TEST_F(ArmStubs, LoopIsNoCallButSelfTailCallIs) {
  Trace({"loop_to_entry", "loop_past_pad", "self_tail_call"});
  ExpectLeaf("loop_to_entry", 5, 0);
  ExpectLeaf("loop_past_pad", 5, 0);
  ExpectCall("self_tail_call", 2, 0,
             "enter self_tail_call, tail self_tail_call, enter self_tail_call, "
             "return self_tail_call");
}

TEST_F(ArmStubs, JumpIsAnExitOnlyIfItLeaves) {
  Trace({"tail_if_odd", "tail_through_pointer", "label_or_tail", "switches", "switch_to_entry"});
  ExpectLeaf("tail_if_odd", 2, 2);
  ExpectCall("tail_if_odd", 3, 4, "enter tail_if_odd, tail tail_if_odd");
  ExpectCall("tail_through_pointer", 3, 4, "enter tail_through_pointer, tail tail_through_pointer");
  ExpectLeaf("label_or_tail", 0, 50);
  ExpectCall("label_or_tail", 1, 2, "enter label_or_tail, tail label_or_tail");
  ExpectLeaf("switches", 0, 0);
  ExpectLeaf("switches", 1, 60);
  library.Guard(false);
  ExpectLeaf("switch_to_entry", 3, 0);
}

// No unwinder gets out of such an epilogue, traced or not.
TEST_F(ArmStubs, ExitsAreFoundWhereTheUnwindTableIsSilent) {
  Trace({"undescribed_epilogue"});
  EXPECT_EQ(library.Call("undescribed_epilogue", 0), 0);
  EXPECT_EQ(library.Call("undescribed_epilogue", 1), 3);
  EXPECT_EQ(library.TakeCalls(),
            "enter undescribed_epilogue, return undescribed_epilogue, "
            "enter undescribed_epilogue, tail undescribed_epilogue");
}

TEST_F(ArmStubs, ColdPartsAndVeneersAreNoExits) {
  Trace({"has_cold_part", "has_veneer"});
  ExpectLeaf("has_cold_part", 0, 70);
  ExpectLeaf("has_veneer", 1, 81);
}

TEST_F(ArmStubs, LandingPadsStayAndSignedReturnsWork) {
  Trace({"increment", "signs", "returns_signed"});
  ExpectCall("signs", 1, 2, "enter signs, enter increment, return increment, return signs");
  const uint32_t outer = library.stack_pointers().front();
  EXPECT_THAT(library.stack_pointers(), ElementsAre(outer, outer - 16, outer - 16, outer));
  EXPECT_EQ(outer % 16, 8U);
  for (const char* name : {"increment", "signs", "returns_signed"}) {
    EXPECT_THAT(Written(), Each(::testing::Ne(library.AddressOf(name))));
  }
  if ((getauxval(AT_HWCAP) & HWCAP_PACA) != 0) ExpectLeaf("returns_signed", 1, 1);
}

TEST_F(ArmStubs, SequencesMoveWholeAndTakeNoSite) {
  const auto plan =
      library.Apply({.functions = {Index("starts_exclusive"), Index("starts_with_prefix")},
                     .values = {{.address = library.AddressOf("exclusive_site"), .number = 1}}});
  ASSERT_EQ(plan->refused_values().size(), 1U);
  EXPECT_EQ(plan->refused_values().front().reason, reason::kInSequence);
  for (const auto& [name, size] : {std::pair("starts_exclusive", 12), {"starts_with_prefix", 8}}) {
    std::string sequence(size, '\0');
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    std::memcpy(sequence.data(), reinterpret_cast<void*>(library.bias() + library.AddressOf(name)),
                size);
    for (const CodeWrite& write : library.patch().writes) {
      if (write.address == library.bias() + library.AddressOf(name))
        sequence.replace(0, 4, write.before);
    }
    EXPECT_THAT(library.patch().stubs, ::testing::HasSubstr(sequence)) << name;
  }
  // A signal within the sequence makes it start over, which is no new call.
  long count = 0;
  ExpectLeaf("starts_exclusive", reinterpret_cast<long>(&count), 1);
}

TEST_F(ArmStubs, LibraryCallsAreSeenByEveryRoute) {
  PatchRequest request = RequestAll(library.planner(), true);
  request.functions.clear();
  EXPECT_THAT(library.Apply(request)->refused_import_calls(), IsEmpty());
  ExpectCall("calls_imports", -3, 3,
             "enter labs, return labs, enter llabs, return llabs, untimed imaxabs");
  ExpectCall("calls_imports", 0, 0, "enter llabs, return llabs, untimed imaxabs");
  EXPECT_EQ(library.stack_pointers()[0], library.stack_pointers()[1]);
}

TEST_F(ArmStubs, SystemCallsAreFoundByTheirNumbersAndStillWork) {
  const std::vector<uint64_t> calls =
      library.planner().FindSystemCalls(std::array<uint32_t, 1>{SYS_getpid});
  ASSERT_THAT(calls, ElementsAre(library.AddressOf("pid_site"), library.AddressOf("any_site")));
  library.Apply({.hooks = {{calls[0], HookKind::kSystemCall}, {calls[1], HookKind::kSystemCall}}});
  EXPECT_EQ(Written(), calls);
  EXPECT_EQ(library.Call("asks_pid", 0), getppid());
  EXPECT_EQ(library.Call("any_call", SYS_getpid), getpid());
}

TEST_F(ArmStubs, ExitIsHookedWhileThereIsStillAStack) {
  EXPECT_THAT(library.planner().FindSystemCalls(std::array<uint32_t, 1>{SYS_exit}),
              ElementsAre(library.AddressOf("any_site"), library.AddressOf("unmapping_site")));
}

TEST_F(ArmStubs, HookAnswersForAFunctionThatHasSignedItsReturnAddress) {
  library.Apply({.hooks = {{library.AddressOf("finds_object"), HookKind::kFindObject}}});
  std::array<uint64_t, 5> found{};
  std::array<uint64_t, 2> question = {runtime.value_entry(), reinterpret_cast<uint64_t>(&found)};
  EXPECT_EQ(library.Call("finds_object", reinterpret_cast<long>(&question)), 0);
  EXPECT_EQ(found[1], runtime.place().base);
  question[0] = library.bias();
  EXPECT_EQ(library.Call("finds_object", reinterpret_cast<long>(&question)), -1);
}

TEST_F(ArmStubs, OnlyTheUnsoundIsRefused) {
  std::map<std::string_view, std::string> refused;
  const auto plan = library.planner().Plan(RequestAll(library.planner()));
  for (const auto& [index, why] : plan->refused_functions()) {
    refused[library.planner().functions()[index].symbols.at(0)] = why;
  }
  using ::testing::Pair;
  EXPECT_THAT(refused, ElementsAre(Pair("calls_its_middle", reason::kOddStack),
                                   Pair("falls_off_its_end", reason::kSharesCode),
                                   Pair("has_no_unwind_table", reason::kNoUnwindTables),
                                   Pair("has_table_and_jump", reason::kUndecodable),
                                   Pair("leaves_with_frame", reason::kSharesCode)));
}

TEST_F(ArmStubs, OneFunctionCanBeUndoneAlone) {
  const auto plan = library.planner().Plan({.functions = {Index("increment"), Index("signs")}});
  const auto ledger = plan->LedgerOf({Index("increment")}, {.stub_address = 1 << 20});
  ASSERT_NE(ledger, nullptr);
  const uint64_t start = library.AddressOf("increment");
  EXPECT_THAT(ledger->writes, ElementsAre(::testing::Field(&CodeWrite::address, start + 4),
                                          ::testing::Field(&CodeWrite::address, start + 8)));
}

}  // namespace
}  // namespace weft::testing
