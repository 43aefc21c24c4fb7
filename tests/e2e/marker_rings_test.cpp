// Markers on their way through full rings, past filters and into the file.
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "e2e/trace_test.h"

namespace weft::testing {
namespace {

std::vector<Json> JsonLines(std::string_view text) {
  std::vector<Json> lines;
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
       text.remove_prefix(end + 1)) {
    lines.push_back(Json::parse(text.substr(0, end)));
  }
  return lines;
}

class MarkerRings : public AnyUserTraceTest {
 protected:
  struct Tally {
    int64_t in_loop = 0;
    int64_t ticks = 0;
    size_t threads = 0;
  };

  // Expects that marker_flood's markers have their values, and each thread's are in order.
  Tally CheckFlood() const {
    constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMN";
    Tally tally;
    std::map<int, int64_t> next;
    for (const Json& event : Events()) {
      if (event["type"] != "marker") continue;
      const Json& fields = event["fields"];
      if (event["name"] == "flood:tick") {
        EXPECT_EQ(fields, (Json{{"signal", SIGALRM}, {"name", "ALRM"}}));
        ++tally.ticks;
        continue;
      }
      const int64_t i = fields["i"];
      const bool is_pair = event["name"] == "flood:pair";
      const Json expected =
          is_pair ? Json{{"i", i}, {"minus", -i}}
                  : Json{{"i", i}, {"not", ~i}, {"text", kLetters.substr(40 - (i % 41))}};
      const int64_t place = (2 * i) + (is_pair ? 1 : 0);
      if (fields != expected || std::exchange(next[event["tid"]], place + 1) > place) {
        ADD_FAILURE() << event;
        break;
      }
      ++tally.in_loop;
    }
    tally.threads = next.size();
    return tally;
  }
};
FOR_BOTH_USERS(MarkerRings);

TEST_P(MarkerRings, ASmallRingLosesNothingAmongCallsAndSignals) {
  for (const char* clock : {"auto", "monotonic"}) {
    const Outcome outcome =
        Trace({"--markers", "--calls=flood_step", "--ring-size", "16K", "--clock", clock,
               Workload("marker_flood"), "2", "3000", "signals"});
    const Tally tally = CheckFlood();
    EXPECT_EQ(tally.in_loop, 2 * 2 * 3000);
    EXPECT_THAT(outcome.out, HasSubstr(fmt::format("ticks {}\n", tally.ticks)));
    EXPECT_EQ(Calls()["flood_step"], 2 * 3000);
    EXPECT_EQ(GapCount("lost_events"), 0);
  }
}

TEST_P(MarkerRings, WhatALossyRingDropsIsCounted) {
  Trace({"--markers", "--lossy", "--ring-size", "16K", Workload("marker_flood"), "4", "5000"});
  EXPECT_EQ(CheckFlood().in_loop + GapCount("lost_events"), 4 * 2 * 5000);
}

TEST_P(MarkerRings, EachOfManyThreadsKeepsItsOwn) {
  Trace({"--markers", Workload("marker_flood"), "500", "3"});
  const Tally tally = CheckFlood();
  EXPECT_EQ(tally.in_loop, 500 * 2 * 3);
  EXPECT_EQ(tally.threads, 500);
}

TEST_P(MarkerRings, FiltersOfCallsLeaveMarkersAlone) {
  for (const Argv& filter :
       {Argv{"--min-time", "10s"}, {"--depth", "1"}, {"--within", "on_tick"}}) {
    Trace(Argv{"--markers", "--calls"} + filter + Argv{Workload("marker_flood"), "1", "100"});
    EXPECT_EQ(CheckFlood().in_loop, 200) << filter[0];
    EXPECT_EQ(Calls()["flood_step"], 0) << filter[0];
  }
}

TEST_P(MarkerRings, TheProgramOutlivesItsRecorder) {
  Child recorder = Start(
      Tracer({"--markers", "--ring-size", "16K", Workload("marker_flood"), "2", "100000", "wait"}));
  recorder.AwaitOut("ready");
  recorder.Signal(SIGKILL);
  recorder.AwaitExit();
  recorder.Type("\n");
  EXPECT_THAT(recorder.Finish().out, HasSubstr("done\n"));
}

class MarkerFiles : public TraceTest {
 protected:
  static Json Essence(const Json& marker) {
    return {marker["tid"], marker["name"], marker["fields"]};
  }
};

TEST_F(MarkerFiles, ReaderWrittenFromTheFormatDocumentAgrees) {
  if (Run({"/usr/bin/python3", "-c", "import xxhash, zstandard"}).status != 0) {
    GTEST_SKIP() << "python3-xxhash and python3-zstandard are not installed";
  }
  Trace({"--markers", Workload("marker_flood"), "3", "1000", "signals"});
  const Outcome outcome = Run({"/usr/bin/python3", WEFT_SOURCE_DIR "/tests/independent_reader.py",
                               "--markers", "weft.data"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const std::vector<Json> theirs = JsonLines(outcome.out);
  const std::vector<Json> ours = Events();
  ASSERT_GE(ours.size(), 6000);
  ASSERT_EQ(theirs.size(), ours.size());
  const uint64_t start = Info()["start_monotonic_ns"];
  for (size_t i = 0; i < ours.size(); ++i) {
    ASSERT_EQ(Essence(theirs[i]), Essence(ours[i]));
    ASSERT_EQ(theirs[i]["time"].get<uint64_t>() - start, ours[i]["time_ns"]);
  }
}

TEST_F(MarkerFiles, TheFixtureReadsAsItDid) {
  const std::string fixture = WEFT_SOURCE_DIR "/tests/fixtures/v1-markers";
  const Json now = Events({"-i", fixture + ".data"});
  const Json then = JsonLines(ReadFile(fixture + ".script.json").value());
  ASSERT_EQ(now.size(), then.size());
  // Later releases may add keys, so only a change or a removal is a difference.
  for (const Json& change : Json::diff(then, now)) EXPECT_EQ(change["op"], "add") << change;
}

}  // namespace
}  // namespace weft::testing
