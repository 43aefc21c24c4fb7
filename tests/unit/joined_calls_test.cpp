// Joining simulated programs part-way, with lists of their open calls that may be incomplete.
#include <gmock/gmock.h>

#include <random>

#include "analysis/call_timeline.h"
#include "format/file_reader.h"
#include "pairing/call_filter.h"
#include "support/call_recording.h"
#include "support/scratch.h"

namespace weft::testing {
namespace {

// Calls that simply nest and return. Every event is later than the one before.
std::vector<CallEvent> NestedCalls(std::mt19937& random, CallRecording& recording) {
  std::vector<CallEvent> events;
  std::vector<CallEvent> open;
  for (uint64_t time_ns = 10; time_ns < 4000 || !open.empty(); time_ns += 2 + random() % 18) {
    if (time_ns < 4000 && (open.empty() || random() % 100 < 55)) {
      // The stack pointer wraps around on the way down.
      const uint32_t above = open.empty() ? 512 : open.back().stack_pointer;
      const uint32_t function = recording.Function(std::string(1, "abcde"[random() % 5]));
      open.push_back({time_ns, CallSite(function, CallEdge::kEnter),
                      above - 16 * static_cast<uint32_t>(1 + random() % 8)});
      events.push_back(open.back());
    } else {
      events.push_back({time_ns, CallSite(open.back().function(), CallEdge::kReturn),
                        open.back().stack_pointer});
      open.pop_back();
    }
  }
  return events;
}

struct JoinedProgram {
  JoinedProgram(uint32_t seed, CallRecording& recording) : random(seed) {
    const std::vector<CallEvent> all = NestedCalls(random, recording);
    const size_t cut = 1 + random() % (all.size() - 1);
    join_ns = all[cut].time_ns - 1;
    for (const CallEvent& event : std::span(all).first(cut)) {
      if (IsEntry(event)) {
        open.push_back({join_ns, event.site, event.stack_pointer});
      } else {
        open.pop_back();
      }
    }
    later.assign(all.begin() + static_cast<ptrdiff_t>(cut), all.end());
  }

  std::vector<CallEvent> Events(uint32_t percent_listed) {
    std::vector<CallEvent> events = open;
    std::erase_if(events, [&](const CallEvent&) { return random() % 100 >= percent_listed; });
    events.insert(events.end(), later.begin(), later.end());
    return events;
  }

  std::mt19937 random;
  uint64_t join_ns = 0;
  std::vector<CallEvent> open;
  std::vector<CallEvent> later;
};

std::vector<CallEvent> FilteredAfterJoin(const CallFilterOptions& options, uint64_t join_ns,
                                         std::span<const CallEvent> events) {
  CallFilter filter(options);
  std::vector<CallEvent> kept;
  filter.Mark(ThreadMark::kJoined, join_ns, kept);
  for (const CallEvent& event : events) filter.Add({&event, 1}, kept);
  filter.Mark(ThreadMark::kLeftRunning, events.back().time_ns, kept);
  return kept;
}

// One line for each step, for each of the lists of events, which are threads of one recording.
std::vector<std::string> ListJoined(CallRecording& recording, uint64_t join_ns,
                                    const std::vector<std::vector<CallEvent>>& threads,
                                    const FilterOptions& options) {
  for (const std::vector<CallEvent>& events : threads) {
    CallBlockEncoder encoder;
    encoder.Mark(ThreadMark::kJoined, join_ns);
    encoder.Add(events);
    recording.Write(recording.AddThread(1, 1, "t"), encoder);
  }
  const Scratch scratch;
  const auto reader = OpenRecording(scratch.Write("weft.data", recording.Close(100'000))).value();
  const CallSelection selection = CallSelection::Create(options, *reader).value();
  std::vector<std::string> listings;
  for (const CallTrack* track : selection.tracks) {
    std::string& text = listings.emplace_back();
    for (CallTimeline timeline(*reader, *track, selection); !timeline.done();) {
      const std::optional<CallStep> step = timeline.Advance();
      if (!step) continue;
      text += fmt::format("{} f{} depth {} for {} {}{}\n", step->time_ns, step->function,
                          timeline.depth(), step->duration_ns, step->opens() ? "enter" : "exit",
                          step->joined ? " joined" : "");
    }
  }
  return listings;
}

size_t CountJoinedEntries(std::string_view listing) {
  size_t count = 0;
  for (size_t at = 0; at < listing.size(); ++at) {
    if (listing.substr(at).starts_with("enter joined")) ++count;
  }
  return count;
}

TEST(JoinedCalls, ReadTheSameHoweverFewWereListed) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    CallRecording recording;
    JoinedProgram program(seed, recording);
    const auto listings =
        ListJoined(recording, program.join_ns,
                   {program.Events(100), program.Events(50), program.Events(0)}, {});
    ASSERT_EQ(CountJoinedEntries(listings.at(0)), program.open.size()) << "seed " << seed;
    ASSERT_EQ(listings.at(1), listings.at(0)) << "seed " << seed;
    ASSERT_EQ(listings.at(2), listings.at(0)) << "seed " << seed;
  }
}

TEST(JoinedCalls, OutliveTheRecordersLeastDuration) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    CallRecording recording;
    JoinedProgram program(seed, recording);
    const CallFilterOptions least{.min_time_ns = 50 + 10 * seed};
    const std::vector<CallEvent> kept =
        FilteredAfterJoin(least, program.join_ns, program.Events(50));
    ASSERT_TRUE(std::ranges::is_sorted(kept, {}, &CallEvent::time_ns));
    const auto listings = ListJoined(recording, program.join_ns, {program.Events(100), kept},
                                     {.min_time_ns = least.min_time_ns});
    ASSERT_EQ(CountJoinedEntries(listings.at(1)), program.open.size()) << "seed " << seed;
    ASSERT_EQ(listings.at(1), listings.at(0)) << "seed " << seed;
  }
}

TEST(JoinedCalls, CountAsLevelsInTheRecorder) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    CallRecording recording;
    JoinedProgram program(seed, recording);
    const uint64_t depth = 1 + seed;
    const std::vector<CallEvent> all = program.Events(100);
    const std::vector<CallEvent> kept = FilteredAfterJoin({.depth = depth}, program.join_ns, all);
    const auto listings = ListJoined(recording, program.join_ns, {all, kept}, {.depth = depth});
    ASSERT_EQ(CountJoinedEntries(listings.at(1)), std::min(program.open.size(), depth));
    ASSERT_EQ(listings.at(1), listings.at(0)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace weft::testing
