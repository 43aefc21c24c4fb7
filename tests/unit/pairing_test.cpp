#include <gmock/gmock.h>

#include <random>
#include <set>

#include "base/text.h"
#include "pairing/call_filter.h"
#include "pairing/call_pairer.h"
#include "unit/call_simulator.h"

namespace weft::testing {
namespace {

constexpr uint32_t kSimulationSeeds = 60;
constexpr std::array kAllLayouts = {SimulatedStacks::kOne, SimulatedStacks::kCoroutinesElsewhere,
                                    SimulatedStacks::kCoroutinesInMain};

void ExpectSameCalls(const std::vector<KnownCall>& found, const std::vector<KnownCall>& truth) {
  for (size_t i = 0; i < std::min(found.size(), truth.size()); ++i) {
    ASSERT_EQ(found[i], truth[i]) << "call " << i;
  }
  ASSERT_EQ(found.size(), truth.size());
}

// Events are words such as "+a:900" and "-a:900", 10 ns apart; "!" loses events, and
// capitals are library calls. In the result
// '(' enters, ')' returns, '<' resumes, '>' suspends and 'x' gives up, with durations.
std::string StepsOf(std::string_view script) {
  std::string text;
  const auto write = [&](const CallStep& step) {
    const char name = static_cast<char>(step.function);
    if (step.opens()) text += fmt::format("{}{} ", step.kind == StepKind::kEnter ? '(' : '<', name);
    if (step.kind == StepKind::kSuspend) text += fmt::format("{}> ", name);
    if (step.kind != StepKind::kExit && step.kind != StepKind::kAbandon) return;
    text += fmt::format("{}{}{}{} ", name, step.ending == Ending::kReturned ? ')' : 'x',
                        step.duration_ns, step.ending == Ending::kLost ? "?" : "");
  };
  CallPairer pairer([](uint32_t function) { return function < 'a'; });
  uint64_t time_ns = 0;
  for (const std::string_view word : Split(script, ' ')) {
    time_ns += 10;
    if (word == "!") {
      pairer.Mark(ThreadMark::kEventsLost, time_ns, write);
      continue;
    }
    const CallEvent event{time_ns,
                          CallSite(word[1], word[0] == '+' ? CallEdge::kEnter : CallEdge::kReturn),
                          ParseInteger<uint32_t>(word.substr(3)).value() * 16};
    pairer.Add({&event, 1}, write);
  }
  pairer.Finish(Ending::kRunning, time_ns, write);
  return std::string(Trim(text));
}

TEST(Pairing, FindsTheTrueCallsOfSimulatedPrograms) {
  for (const SimulatedStacks layout : kAllLayouts) {
    for (uint32_t seed = 0; seed < kSimulationSeeds; ++seed) {
      SCOPED_TRACE(fmt::format("layout {}, seed {}", static_cast<int>(layout), seed));
      const Simulation program = Simulate(seed, layout);
      ASSERT_NO_FATAL_FAILURE(
          ExpectSameCalls(PairAll(program.events, program.end_ns), program.calls));
    }
  }
}

TEST(Pairing, ExitsWithNoEntryDoNothing) {
  EXPECT_EQ(StepsOf("-f:90 +a:90 -a:90 -a:90 -m:99"), "(a a)10");
  EXPECT_EQ(StepsOf("+m:99 +a:90 -s:90 -s:95 -a:90 -m:99"), "(m (a a)30 m)50");
}

TEST(Pairing, SecondReturnOfALibraryCallShowsWhatWasLeft) {
  EXPECT_EQ(StepsOf("+m:99 +V:90 -V:90 +E:90 -V:90 +a:90 -a:90 -m:99"),
            "(m (V V)10 (E Ex10 (a a)10 m)70");
}

TEST(Pairing, OuterCallsOutliveLostEvents) {
  EXPECT_EQ(StepsOf("+m:99 +a:90 +b:80 ! -c:80 +d:90 -d:90 -m:99"),
            "(m (a (b bx30? ax40? (d d)10 m)70");
}

TEST(Pairing, ExceptionCaughtByUntracedCodeLeavesEveryCall) {
  EXPECT_EQ(StepsOf("+a:90 +b:80 +c:95 -c:95"), "(a (b b> a> (c c)10 bx10 ax20");
}

TEST(Pairing, CoroutinesThatSwitchToEachOtherAreNotChargedForEachOther) {
  EXPECT_EQ(StepsOf("+m:9000000 +a:9000 +y:8990 +b:5000 +y:4990 -y:8990 +y:8990 -y:4990 -b:5000 "
                    "-y:8990 -a:9000 -m:9000000"),
            "(m (a (y (b (y y> b> y)30 (y y> a> <b <y y)10 b)30 <a <y y)10 a)70 m)110");
}

TEST(Pairing, LargeFramesAreNotStackSwitches) {
  EXPECT_EQ(StepsOf("+a:90000 +b:60000 +c:30000 -c:30000 -b:60000 +b:60000 -b:60000 -a:90000"),
            "(a (b (c c)10 b)30 (b b)10 a)70");
}

TEST(Pairing, AnyEventsGiveStepsThatNestAndEndEachCallOnce) {
  for (uint32_t seed = 0; seed < kSimulationSeeds; ++seed) {
    std::mt19937 random(seed);
    std::vector<uint64_t> open;
    std::set<uint64_t> suspended;
    size_t entries = 0;
    const auto check = [&](const CallStep& step) {
      entries -= step.kind == StepKind::kEnter || step.kind == StepKind::kUntimed ? 1 : 0;
      if (step.kind == StepKind::kResume || step.kind == StepKind::kAbandon) {
        ASSERT_EQ(suspended.erase(step.call), 1);
      }
      if (step.opens()) open.push_back(step.call);
      if (!step.closes()) return;
      ASSERT_TRUE(!open.empty() && open.back() == step.call);
      open.pop_back();
      if (step.kind == StepKind::kSuspend) suspended.insert(step.call);
    };
    CallPairer pairer([](uint32_t function) { return function == 0; });
    for (uint64_t time_ns = 0; time_ns < 1000; ++time_ns) {
      const CallEvent event{time_ns, static_cast<uint32_t>(random() % 12),
                            static_cast<uint32_t>((random() % 4 << (14 + seed % 17)) +
                                                  random() % 4 * 4096 + random() % 9 / 4)};
      if (event.edge() == CallEdge::kEnter || event.edge() == CallEdge::kEnterUntimed) ++entries;
      pairer.Add({&event, 1}, check);
    }
    pairer.Finish(Ending::kRunning, 1000, check);
    ASSERT_TRUE(open.empty() && suspended.empty() && entries == 0) << "seed " << seed;
  }
}

std::vector<KnownCall> CallsAfterFilter(const Simulation& program, CallFilterOptions options) {
  options.is_library_call = [](uint32_t function) { return function == Simulation::kLibraryCall; };
  CallFilter filter(std::move(options));
  std::vector<CallEvent> kept;
  for (std::span<const CallEvent> rest = program.events; !rest.empty();) {
    const auto batch = rest.first(std::min<size_t>(rest.size(), 7));
    filter.Add(batch, kept);
    filter.Advance(batch.back().time_ns, kept);
    rest = rest.subspan(batch.size());
  }
  filter.Mark(ThreadMark::kExited, program.end_ns, kept);
  EXPECT_TRUE(std::ranges::is_sorted(kept, {}, &CallEvent::time_ns));
  return PairAll(kept, program.end_ns);
}

std::vector<KnownCall> TrueSelection(const Simulation& program, const CallFilterOptions& options) {
  std::vector<uint64_t> depths;  // 0 if outside
  std::vector<KnownCall> chosen;
  const auto depth_of = [&](size_t call) { return call == Simulation::kNoCall ? 0 : depths[call]; };
  for (size_t i = 0; i < program.calls.size(); ++i) {
    KnownCall call = program.calls[i];
    uint64_t depth = depth_of(program.tail_callers[i]);
    if (depth_of(program.callers[i]) > 0) depth = depth_of(program.callers[i]) + 1;
    if (depth == 0 && (!options.within || options.within(call.function))) depth = 1;
    depths.push_back(depth);
    call.depth = depth - 1;
    if (call.depth < options.depth.value_or(UINT64_MAX) &&
        call.duration_ns >= options.min_time_ns) {
      chosen.push_back(call);
    }
  }
  return chosen;
}

TEST(CallFilters, KeepExactlyTheChosenCalls) {
  for (uint32_t seed = 0; seed < kSimulationSeeds * 2; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const Simulation program = Simulate(seed, SimulatedStacks::kOne);
    CallFilterOptions options;
    if (seed & 1) options.min_time_ns = 20 * seed;
    if (seed & 2) options.depth = 1 + seed % 5;
    if (seed & 4) options.within = [](uint32_t function) { return function == 3; };
    ASSERT_NO_FATAL_FAILURE(
        ExpectSameCalls(CallsAfterFilter(program, options), TrueSelection(program, options)));
  }
}

TEST(CallFilters, LongCallsOfCoroutinesAreKeptAndEndAsTheyDid) {
  const auto endings = [](const std::vector<KnownCall>& calls) {
    std::multiset<std::pair<uint32_t, Ending>> found;
    for (const KnownCall& call : calls) {
      if (call.ending <= Ending::kUnwound) found.emplace(call.function, call.ending);
    }
    return found;
  };
  for (uint32_t seed = 0; seed < kSimulationSeeds; ++seed) {
    const Simulation program = Simulate(seed, kAllLayouts[1 + seed % 2]);
    const CallFilterOptions options{.min_time_ns = 500};
    const auto kept = endings(CallsAfterFilter(program, options));
    EXPECT_TRUE(std::ranges::includes(kept, endings(TrueSelection(program, options)))) << seed;
    EXPECT_TRUE(std::ranges::includes(endings(program.calls), kept)) << seed;
    EXPECT_LT(kept.size(), program.calls.size() * 3 / 4);
  }
}

TEST(CallFilters, OpenCallsAreKeptOnceLongEnoughOrWhenKilled) {
  CallFilter filter({.min_time_ns = 100});
  const std::vector<CallEvent> entries = {{0, CallSite(1, CallEdge::kEnter), 800},
                                          {50, CallSite(2, CallEdge::kEnter), 400}};
  std::vector<CallEvent> kept;
  filter.Add(entries, kept);
  filter.Advance(99, kept);
  EXPECT_EQ(kept.size(), 0);
  filter.Advance(100, kept);
  EXPECT_EQ(kept.size(), 1);
  filter.Mark(ThreadMark::kKilled, 101, kept);
  EXPECT_EQ(kept.size(), 2);
}

}  // namespace
}  // namespace weft::testing
