// Calls chunks, and what analysis makes of them.
#include <gmock/gmock.h>

#include <random>

#include "analysis/call_report.h"
#include "analysis/duration_histogram.h"
#include "analysis/merged_calls.h"
#include "format/file_reader.h"
#include "support/call_recording.h"
#include "support/scratch.h"
#include "unit/call_simulator.h"
#include "unit/property.h"

namespace weft::testing {
namespace {

// An event, or a mark as a site with the highest stack pointer.
using Decoded = std::tuple<uint64_t, uint32_t, uint64_t>;

Decoded DecodedMark(uint64_t time_ns, ThreadMark mark) {
  return {time_ns, static_cast<uint32_t>(mark), UINT64_MAX};
}

std::string PayloadOf(const CallBlock& block) {
  std::vector<FrameId> frames(block.functions.size());
  std::ranges::transform(block.functions, frames.begin(), [](uint32_t f) { return FrameId{f}; });
  return CallsPayload(TaskId{1}, block, frames);
}

std::unique_ptr<CallBlockDecoder> DecoderOf(std::string_view payload, TimeRange time) {
  return CallBlockDecoder::Create(payload, time,
                                  [](uint64_t id) { return FrameId{static_cast<uint32_t>(id)}; });
}

std::vector<Decoded> DecodeAll(CallBlockDecoder& decoder) {
  std::vector<Decoded> all;
  std::array<CallEvent, 100> buffer;
  while (!decoder.done()) {
    const auto events = decoder.NextEvents(buffer);
    for (const CallEvent& e : events) all.emplace_back(e.time_ns, e.site, e.stack_pointer);
    if (!events.empty()) continue;
    const ThreadMark mark = decoder.NextMark().value();
    all.push_back(DecodedMark(decoder.time_ns(), mark));
  }
  return all;
}

TEST(CallBlocks, AnyEventsAndMarksComeBack) {
  CheckProperty([](const std::vector<std::tuple<uint32_t, uint32_t, uint32_t>>& draws) {
    RC_PRE(!draws.empty());
    CallBlockEncoder encoder;
    std::vector<Decoded> written;
    uint64_t time_ns = uint64_t{1} << 50;
    uint64_t calls = 0;
    for (int repeat = 0; repeat < 3; ++repeat) {
      for (const auto& [pause, site, stack_pointer] : draws) {
        time_ns += pause % 2 == 0 ? pause % 520 / 2 : pause;
        const CallEvent event{time_ns, site, stack_pointer};
        if (pause % 17 == 1) {
          encoder.Mark(ThreadMark::kEventsLost, time_ns);
          written.push_back(DecodedMark(time_ns, ThreadMark::kEventsLost));
          continue;
        }
        encoder.Add({&event, 1});
        written.emplace_back(time_ns, site, stack_pointer);
        calls += event.edge() == CallEdge::kEnter || event.edge() == CallEdge::kEnterUntimed;
      }
    }
    const CallBlock block = encoder.Take();
    const auto decoder = DecoderOf(PayloadOf(block), block.time);
    RC_ASSERT(encoder.empty() && decoder != nullptr);
    RC_ASSERT(block.calls == calls);
    RC_ASSERT(DecodeAll(*decoder) == written);
  });
}

TEST(CallBlocks, FillUpBeforeShapesRunOut) {
  CallBlockEncoder encoder;
  std::vector<Decoded> written;
  while (!encoder.full()) {
    std::vector<CallEvent> events(CallBlockEncoder::kLongestSpan);
    for (CallEvent& event : events) {
      event = {written.size(), static_cast<uint32_t>(written.size() * 4), 64};
      written.emplace_back(event.time_ns, event.site, event.stack_pointer);
    }
    encoder.Add(events);
  }
  const CallBlock block = encoder.Take();
  const auto decoder = DecoderOf(PayloadOf(block), block.time);
  ASSERT_NE(decoder, nullptr);
  EXPECT_TRUE(DecodeAll(*decoder) == written);
}

TEST(CallBlocks, ChangedBytesAreRefusedOrStayWithinTheChunksTimes) {
  const Simulation program = Simulate(1, SimulatedStacks::kOne, 100);
  CallBlockEncoder encoder;
  encoder.Add(program.events);
  encoder.Mark(ThreadMark::kExited, program.end_ns);
  const CallBlock block = encoder.Take();
  const std::string sound = PayloadOf(block);
  std::mt19937 random(1);
  for (size_t i = 0; i < sound.size() * 4; ++i) {
    EXPECT_EQ(DecoderOf(sound.substr(0, i / 4), block.time), nullptr);
    std::string payload = sound;
    payload[i / 4] = static_cast<char>(random());
    if (const auto decoder = DecoderOf(payload, block.time)) {
      const std::vector<Decoded> all = DecodeAll(*decoder);
      EXPECT_TRUE(all.empty() || block.time.Contains(std::get<0>(all.back())));
    }
  }
}

TEST(DurationHistograms, PercentilesAreWithinOnePercent) {
  CheckProperty([](std::vector<uint64_t> values) {
    RC_PRE(!values.empty());
    DurationHistogram histogram;
    for (uint64_t& value : values) histogram.Add(value >>= value % 64);
    std::ranges::sort(values);
    RC_ASSERT(histogram.max_ns() == values.back());
    for (const uint64_t percent : {1, 50, 90, 99}) {
      const uint64_t exact = values[(values.size() * percent + 99) / 100 - 1];
      const uint64_t found = histogram.Percentile(percent);
      RC_ASSERT(std::max(found, exact) - std::min(found, exact) <= exact / 100);
    }
  });
}

class SimulatedRecordings : public ::testing::Test {
 protected:
  // Each program is a thread, in many small blocks.
  void Record(const std::vector<Simulation>& programs) {
    CallRecording recording;
    int tid = 0;
    for (const Simulation& program : programs) {
      const TaskId task = recording.AddThread(1, ++tid, "t");
      CallBlockEncoder encoder;
      for (CallEvent event : program.events) {
        const bool library_call = event.function() == Simulation::kLibraryCall;
        const std::string name = fmt::format("{}{}", library_call ? "[" : "", event.function());
        event.site = CallSite(recording.Function(name), event.edge());
        encoder.Add({&event, 1});
        if (event.time_ns % 20 == 0) recording.Write(task, encoder);
      }
      encoder.Mark(ThreadMark::kExited, program.end_ns);
      recording.Write(task, encoder);
    }
    reader = *OpenRecording(scratch.Write("file", recording.Close(1'000'000)));
  }

  std::map<std::string, CallStats> Stats(TimeRange time = {}) {
    const CallSelection selection = *CallSelection::Create({.time = time}, *reader);
    const CallReport report = *CallSums(*reader, selection, [](double) {}).MakeReport({});
    std::map<std::string, CallStats> stats;
    for (const Row& row : report.functions) stats[std::string(row.label.name)] = row.calls;
    return stats;
  }

  Scratch scratch;
  std::unique_ptr<Reader> reader;
};

TEST_F(SimulatedRecordings, ReportHasTheTrueSums) {
  const Simulation program = Simulate(7, SimulatedStacks::kOne, 3000);
  std::map<std::string, CallStats> truth;
  const auto sums_of = [&](size_t call) -> CallStats& {
    return truth[std::to_string(program.calls[call].function)];
  };
  for (size_t i = 0; i < program.calls.size(); ++i) {
    const KnownCall& call = program.calls[i];
    size_t outer = program.callers[i];
    if (outer != Simulation::kNoCall) sums_of(outer).self_ns -= call.duration_ns;
    while (outer != Simulation::kNoCall && program.calls[outer].function != call.function) {
      outer = program.callers[outer];
    }
    CallStats& sums = sums_of(i);
    ++sums.calls;
    sums.self_ns += call.duration_ns;
    sums.total_ns += outer == Simulation::kNoCall ? call.duration_ns : 0;
    sums.max_ns = std::max(sums.max_ns, call.duration_ns);
  }
  Record({program});
  const auto found = Stats();
  ASSERT_EQ(found.size(), truth.size());
  for (const auto& [name, sums] : truth) {
    const CallStats& got = found.at(name);
    EXPECT_EQ(std::tie(got.calls, got.self_ns, got.total_ns, got.max_ns),
              std::tie(sums.calls, sums.self_ns, sums.total_ns, sums.max_ns))
        << name;
  }
}

TEST_F(SimulatedRecordings, AdjacentTimeRangesAddUp) {
  const Simulation program = Simulate(8, SimulatedStacks::kCoroutinesElsewhere, 1000);
  Record({program});
  for (const size_t event : {1, 333, 700}) {
    const uint64_t cut_ns = program.events[event].time_ns;
    auto before = Stats({0, cut_ns - 1});
    auto after = Stats({cut_ns, UINT64_MAX});
    for (const auto& [name, whole] : Stats()) {
      EXPECT_EQ(before[name].calls + after[name].calls, whole.calls) << name;
      // The nanosecond between the two ranges is in neither.
      EXPECT_LE(whole.self_ns - before[name].self_ns - after[name].self_ns, 1) << name;
      EXPECT_LE(whole.total_ns - before[name].total_ns - after[name].total_ns, 1) << name;
    }
  }
}

TEST_F(SimulatedRecordings, HundredsOfThreadsMergeByTime) {
  std::vector<Simulation> programs;
  std::map<Ending, int> endings;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    programs.push_back(Simulate(seed, SimulatedStacks::kCoroutinesElsewhere, 40));
    for (const KnownCall& call : programs.back().calls) ++endings[call.ending];
  }
  Record(programs);
  const CallSelection selection = *CallSelection::Create({}, *reader);
  MergedCalls merged(*reader, selection);
  uint64_t time_ns = 0;
  while (const auto next = merged.NextUpTo(UINT64_MAX)) {
    ASSERT_LE(std::exchange(time_ns, next->step.time_ns), next->step.time_ns);
    if (next->step.kind == StepKind::kExit) --endings[next->step.ending];
  }
  endings.erase(Ending::kSuspended);
  EXPECT_THAT(endings, ::testing::Each(::testing::Pair(::testing::_, 0)));
  EXPECT_EQ(merged.gap().count, 0);
}

}  // namespace
}  // namespace weft::testing
