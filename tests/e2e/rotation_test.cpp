#include <filesystem>

#include "e2e/flight_fixture.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;

class Rotating : public FlightTest {
 protected:
  Argv Parts() const {
    Argv parts = scratch.List();
    std::erase_if(parts, [](const std::string& name) { return !name.starts_with("weft.data"); });
    std::ranges::sort(parts);
    return parts;
  }
};
FOR_BOTH_USERS(Rotating);

TEST_P(Rotating, EachFileStandsAloneAndTogetherTheyHoldEverything) {
  Trace(OnIncidents({"--calls", "--markers", "--rotate", "200ms"},
                    {"threads", "ticks:9", "jump:500", "ticks:20000", "jump:500"}));
  const Argv parts = Parts();
  ASSERT_GE(parts.size(), 6);
  std::filesystem::remove(incidents);
  int64_t ticks = 0;
  for (const std::string& part : parts) {
    const Json info = WeftJson({"info", part});
    EXPECT_EQ(info["complete"], true);
    EXPECT_THAT(info["gaps"].dump(), HasSubstr("refused_functions"));
    if (part != parts.back()) {
      EXPECT_EQ(info["runs"][0]["duration_ns"], 200 * kMs);
    }
    ticks += Calls({part})["tick"];
  }
  EXPECT_EQ(ticks, 20009);
  const Json parked = Named("enter", "park", {parts[parts.size() - 2]}).at(0);
  EXPECT_EQ(parked["began_earlier"], true);
  EXPECT_EQ(parked["depth"], 1);

  EXPECT_EQ(TickRange(parts), std::pair(0L, 20008L));
  const Json whole = Row(WeftJson(Argv{"report"} + parts)["functions"], "jump_target");
  EXPECT_EQ(whole["calls"], 2);
  EXPECT_GE(whole["p50_ns"], 495 * kMs);
}

TEST_P(Rotating, KeepDeletesOnlyTheOldestRecordingsAndARestartGoesOn) {
  scratch.Write("weft.data.000004", "no recording");
  Trace(OnIncidents({"--calls", "--rotate", "100ms", "--keep", "3"}, {"sleep:1500", "alarm"}));
  const Argv parts = Parts();
  ASSERT_EQ(parts.size(), 4);
  EXPECT_EQ(scratch.Read(parts[0]), "no recording");
  EXPECT_GE(parts[3], "weft.data.000020");
  EXPECT_EQ(Calls({parts[1], parts[2], parts[3]})["raise_alarm"], 1);

  Trace(OnIncidents({"--calls", "--rotate", "1m", "--keep", "3"}, {"alarm"}));
  EXPECT_THAT(Parts(), ElementsAre(parts[0], parts[2], parts[3], ::testing::Gt(parts[3])));
}

TEST_P(Rotating, FilesAreClosedWhileItRunsAndTheLastOutlivesAKill) {
  Obeying target({incidents}, launch);
  const auto recorder = Attach(target.pid(), {"--calls", "--rotate", "1500ms"});
  target.Do("ticks:5");
  const auto is_complete = [&] {
    return WeftJson({"info", "weft.data.000001"})["complete"] == true;
  };
  ASSERT_TRUE(Eventually(is_complete));
  target.Do("ticks:7");
  ASSERT_TRUE(Eventually([&] { return Calls(Parts())["tick"] == 12; }));
  recorder->Signal(SIGKILL);
  recorder->Finish();
  EXPECT_EQ(Calls(Parts())["tick"], 12);
  EXPECT_EQ(WeftJson({"info", Parts().back()})["complete"], false);
}

TEST_P(Rotating, AGapIsSharedAmongTheFilesThatItTouches) {
  Trace(OnIncidents({"--calls", "--paused", "--rotate", "300ms"}, {"sleep:700"}));
  std::vector<int> stopped_ms;
  for (const char* part : {"weft.data.000001", "weft.data.000002"}) {
    const Json info = WeftJson({"info", part});
    for (const Json& gap : info["gaps"]) {
      if (gap["kind"] == "stopped") stopped_ms.push_back(gap["count"]);
    }
  }
  const auto is_the_period = ::testing::AllOf(::testing::Ge(297), ::testing::Le(303));
  EXPECT_THAT(stopped_ms, ElementsAre(is_the_period, is_the_period));
}

class RotatingSamples : public AnyUserTest {};
FOR_BOTH_USERS(RotatingSamples);

TEST_P(RotatingSamples, EachFileHasItsOwnStacksNamesAndLines) {
  Child recorder = Start(Recorder({"--rotate", "100ms", "--", Workload("controlled")}));
  recorder.Type("- burn a 500\n");
  const Outcome outcome = recorder.Finish();
  EXPECT_THAT(outcome.err, HasSubstr("weft report -i weft.data.[0-9]*"));
  for (const char* part : {"weft.data.000003", "weft.data.000004"}) {
    EXPECT_GT(Folded({part}).ShareWith(";main;"), 0.9);
    EXPECT_GT(Folded({part}).ShareWith(";burn_a;"), 0.9);
    EXPECT_THAT(Weft({"script", part}).out, HasSubstr("controlled.c:"));
  }
}

}  // namespace
}  // namespace weft::testing
