// The commands that read markers, pauses and control changes.
#include <cmath>

#include "base/text.h"
#include "e2e/written_recording_test.h"

namespace weft::testing {
namespace {

using namespace std::string_view_literals;

class ReadingMarkers : public WrittenRecordingTest {
 protected:
  void WriteShop() {
    const KindId order =
        recording.Marker("shop:order", MarkerRole::kInstant,
                         {{"id", FieldType::kSigned}, {"item", FieldType::kString, true}});
    const KindId queue =
        recording.Marker("shop:queue", MarkerRole::kCounter, {{"value", FieldType::kSigned}});
    recording.Pause(20, main_thread, "attach", 30);
    recording.Hit(110, main_thread, begin);
    recording.Hit(200, main_thread, order, {int64_t{1}, "tea"sv});
    recording.Hit(220, helper, queue, {int64_t{5}});
    recording.Control(230, "enable", "net:*");
    recording.Pause(235, main_thread, "change", 10);
    recording.Hit(250, helper, queue, {int64_t{-3}});
    recording.Hit(260, helper, queue, {int64_t{2}});
    recording.Hit(300, main_thread, end);
    recording.Hit(600, main_thread, order, {int64_t{2}, {}});
  }

  void SaveShopWithCalls() {
    recording.TraceCalls();
    recording.Write(main_thread,
                    "100+main:99 200+pay:90 210+log:80 215-log:80 300-pay:90 500-main:99");
    WriteShop();
    Save();
  }

  // Of each end, in order; -1 if it has no begin.
  std::vector<int> Durations(const Argv& arguments = {}) const {
    std::vector<int> durations;
    for (const Json& event : Events(arguments)) {
      if (event.value("role", "") == "end") durations.push_back(event.value("duration_ns", -1));
    }
    return durations;
  }

  Json Span(const Argv& arguments = {}) const {
    return Row(WeftJson(Argv{"report"} + arguments)["markers"], "shop:checkout");
  }

  TaskId helper = recording.AddThreadBeside(main_thread, 8, "helper");
  KindId begin = recording.Marker("shop:checkout", MarkerRole::kBegin);
  KindId end = recording.Marker("shop:checkout", MarkerRole::kEnd);
};

TEST_F(ReadingMarkers, ReplayPutsThemAmongTheCalls) {
  SaveShopWithCalls();
  EXPECT_EQ(Text({"replay"}), R"(
Thread 7 (demo) of process 7 (demo)
    Time (s)    Duration  Function
 0.000000100              main {
 0.000000110                [begin] shop:checkout
 0.000000200                pay {
 0.000000200                  [marker] shop:order id=1 item="tea"
 0.000000210        5 ns      log
 0.000000230                  [control] enable markers="net:*"
 0.000000235       10 ns      [pause] change duration_ns=10 threads=2
 0.000000300      190 ns      [end] shop:checkout
 0.000000300      100 ns    } pay
 0.000000500      400 ns  } main
 0.000000600              [marker] shop:order id=2 item=null

Thread 8 (helper) of process 7 (demo)
    Time (s)    Duration  Function
 0.000000220              [counter] shop:queue value=5
 0.000000230              [control] enable markers="net:*"
 0.000000235       10 ns  [pause] change duration_ns=10 threads=2
 0.000000250              [counter] shop:queue value=-3
 0.000000260              [counter] shop:queue value=2

Outside the threads' listings
    Time (s)    Duration  Function
 0.000000020       30 ns  [pause] attach duration_ns=30 threads=2  [process 7]
)");
}

TEST_F(ReadingMarkers, ReplayAndScriptGiveTheSameObjects) {
  SaveShopWithCalls();
  for (const Argv& filter : std::vector<Argv>{{},
                                              {"--function", "pay"},
                                              {"--tid", "8"},
                                              {"--from", "205ns", "--to", "400ns"},
                                              {"--marker", "*:order"}}) {
    const auto sorted_lines = [&](const std::string& command) {
      const std::string text = Text(Argv{command, "--json"} + filter);
      const std::vector<std::string_view> lines = Split(text, '\n');
      return std::multiset<std::string>(lines.begin(), lines.end());
    };
    EXPECT_EQ(sorted_lines("replay"), sorted_lines("script"));
  }
}

TEST_F(ReadingMarkers, FiltersChooseAmongThem) {
  SaveShopWithCalls();
  const auto times = [&](const Argv& filter, std::string_view type = "marker") {
    std::vector<int> found;
    for (const Json& event : Events(filter)) {
      if (event["type"] == type) found.push_back(event["time_ns"]);
    }
    return found;
  };
  using Times = std::vector<int>;
  EXPECT_EQ(times({"--function", "pay"}), (Times{200, 300}));
  EXPECT_EQ(times({"--thread", "helper"}), (Times{220, 250, 260}));
  EXPECT_EQ(times({"--marker", "shop:order", "--markers=/check/"}), (Times{110, 200, 300, 600}));
  EXPECT_EQ(times({"--from", "250ns", "--to", "300ns"}), (Times{250, 260, 300}));
  EXPECT_EQ(times({"--no-markers"}), Times{});
  EXPECT_EQ(times({"--tid", "8"}, "pause"), (Times{20, 235}));
  EXPECT_EQ(times({"--tid", "8"}, "control"), Times{230});
  EXPECT_EQ(Durations({"--from", "250ns"}), Times{190});
  const Json within = WeftJson({"report", "--function", "pay", "--min-time", "50ns"})["markers"];
  EXPECT_EQ(within, Json::parse(R"([{"name":"shop:order","role":"instant","count":1}])"));
  EXPECT_THAT(Text({"replay", "--depth", "1"}), HasSubstr("0200                [marker]"));
  ExpectOneMessage(Weft({"replay", "--marker", "shop:ordr"}), 1, "shop:order?", "glob");
  ExpectOneMessage(Weft({"report", "--marker", "*", "--no-markers"}), 2, "contradict", "leave");
}

TEST_F(ReadingMarkers, ReportAndInfoSumThem) {
  WriteShop();
  recording.Hit(700, main_thread, recording.Marker("shop:order"));  // another kind of that name
  recording.Hit(710, main_thread, end);
  recording.Hit(720, main_thread, begin);
  Save();
  EXPECT_EQ(Text({"report"}), R"(
demo
10 hits of 3 markers
2 pauses by weft: 40 ns in all, 30 ns at the longest

Count  Marker
    3  shop:order

Count   Total     p50     p99     Max  Span
    2  190 ns  190 ns  190 ns  190 ns  shop:checkout  [1 with no end] [1 end with no begin]

Count  Least  Greatest  Last  Counter
    3     -3         5     2  shop:queue
)");
  const Json pauses = Json::parse(R"({"count":2,"total_ns":40,"longest_ns":30})");
  const Json report = WeftJson({"report", "--by", "thread"});
  EXPECT_EQ(report["pauses"], pauses);
  EXPECT_EQ(report["markers"], Json::parse(R"([
    {"name":"shop:order","role":"instant","count":3},
    {"name":"shop:checkout","role":"span","count":2,"total_ns":190,"p50_ns":190,"p99_ns":190,
     "max_ns":190,"unended":1,"unbegun":1,"cross_thread":0},
    {"name":"shop:queue","role":"counter","count":3,"least":-3,"greatest":5,"last":2}])"));
  EXPECT_EQ(Row(report["marker_rows"], "shop:queue")["tid"], 8);
  EXPECT_EQ(Info()["counts"]["markers"], 10);
  EXPECT_EQ(Info()["pauses"], pauses);
  EXPECT_THAT(Text({"info"}), HasSubstr(" 3 hits of shop:order (instant)\n"));
}

TEST_F(ReadingMarkers, ScriptGivesEveryValueExactly) {
  const KindId kind = recording.Marker("t:values", MarkerRole::kInstant,
                                       {{"n", FieldType::kSigned},
                                        {"n", FieldType::kUnsigned},
                                        {"n_2", FieldType::kPointer},
                                        {"x", FieldType::kFloat},
                                        {"s", FieldType::kString, true}});
  recording.Hit(1, main_thread, kind, {INT64_MIN, UINT64_MAX, uint64_t{255}, double{NAN}, {}});
  recording.Hit(2, main_thread, kind,
                {int64_t{-(1LL << 53)}, uint64_t{0}, uint64_t{0}, 0.1, "\x1b\"\\\xff…"sv});
  recording.Control(3, "stop");
  Save();
  EXPECT_EQ(Text({"script"}), R"(
0.000000001 demo 7/7 marker t:values (instant) n="-9223372036854775808" n_3="18446744073709551615" n_2="0xff" x="NaN" s=null
0.000000002 demo 7/7 marker t:values (instant) n=-9007199254740992 n_3=0 n_2="0x0" x=0.1 s="\u001b\"\\\ufffd…"
0.000000003 [weft] -/- control stop
)");
  const std::vector<Json> events = Events();
  EXPECT_EQ(events.at(0), Json::parse(R"({"type":"marker","time_ns":1,"pid":7,"tid":7,
    "thread":"demo","name":"t:values","role":"instant","fields":{"n":"-9223372036854775808",
    "n_3":"18446744073709551615","n_2":"0xff","x":"NaN","s":null}})"));
  EXPECT_EQ(events.at(2), Json::parse(R"({"type":"control","time_ns":3,"pid":null,"tid":null,
    "thread":null,"name":"stop","fields":{}})"));
}

TEST_F(ReadingMarkers, CountersKeepTheirExtremesExactly) {
  const KindId big = recording.Marker("c:big", MarkerRole::kCounter, {{"value"}});
  const KindId real =
      recording.Marker("c:real", MarkerRole::kCounter, {{"value", FieldType::kFloat}});
  for (const uint64_t less : {1, 0, 2}) recording.Hit(1, main_thread, big, {UINT64_MAX - less});
  for (const double level : {double{NAN}, 0.5, -1.5, double{NAN}}) {
    recording.Hit(2, main_thread, real, {level});
  }
  Save();
  EXPECT_EQ(WeftJson({"report"})["markers"], Json::parse(R"([
    {"name":"c:real","role":"counter","count":4,"least":-1.5,"greatest":0.5,"last":"NaN"},
    {"name":"c:big","role":"counter","count":3,"least":"18446744073709551613",
     "greatest":"18446744073709551615","last":"18446744073709551613"}])"));
}

TEST_F(ReadingMarkers, SpansNestInAThreadAndQueueBetweenThreads) {
  const TaskId stranger = recording.AddThread(9, 9, "other");
  for (const uint64_t at : {10, 20, 30}) recording.Hit(at, main_thread, begin);
  recording.Hit(31, main_thread, end);
  recording.Hit(40, stranger, end);
  for (const uint64_t at : {50, 70, 80}) recording.Hit(at, helper, end);
  Save();
  EXPECT_EQ(Durations(), (std::vector{1, -1, 40, 50, -1}));
  EXPECT_THAT(Text({"replay", "--tid", "8"}), HasSubstr(R"(
 0.000000050       40 ns  [end] shop:checkout  [begun by thread 7]
 0.000000070       50 ns  [end] shop:checkout  [begun by thread 7]
 0.000000080              [end] shop:checkout  [begin not recorded]
)"));
  // A span belongs to the thread that began it.
  EXPECT_EQ(Span({"--tid", "7"})["total_ns"], 91);
  EXPECT_EQ(Span({"--tid", "7"})["cross_thread"], 2);
  EXPECT_EQ(Span({"--tid", "8"})["total_ns"], 0);
}

TEST_F(ReadingMarkers, AThreadThatWasInASpanAtTheAttachTakesNoOthersBegin) {
  recording.Hit(10, main_thread, begin);
  recording.Hit(20, helper, end);
  recording.Hit(30, helper, begin);
  recording.Hit(50, main_thread, end);
  recording.Hit(60, helper, end);
  Save();
  EXPECT_EQ(Durations(), (std::vector{-1, 40, 30}));
}

TEST_F(ReadingMarkers, SpansWithIdsMayOverlap) {
  const KindId open = recording.Marker("net:request", MarkerRole::kBegin, {{"id"}});
  const KindId close = recording.Marker("net:request", MarkerRole::kEnd, {{"status"}, {"id"}});
  for (const uint64_t id : {1, 2, 3}) recording.Hit(id, main_thread, open, {id});
  recording.Hit(4, helper, open, {uint64_t{4}});
  const auto end_request = [&](uint64_t at, TaskId task, uint64_t id) {
    recording.Hit(at, task, close, {uint64_t{200}, id});
  };
  end_request(100, main_thread, 1);
  end_request(200, main_thread, 9);
  end_request(300, helper, 3);
  end_request(400, main_thread, 2);
  Save();
  EXPECT_EQ(Durations(), (std::vector{99, -1, 297, 398}));
}

TEST_F(ReadingMarkers, AnEndWithNoIdDoesNotUpsetThoseThatHaveOne) {
  const KindId open = recording.Marker("net:request", MarkerRole::kBegin, {{"id"}});
  const KindId close = recording.Marker("net:request", MarkerRole::kEnd, {{"id"}});
  const KindId open_bare = recording.Marker("net:request", MarkerRole::kBegin);
  const KindId fail = recording.Marker("net:request", MarkerRole::kEnd, {{"error"}});
  for (const uint64_t id : {0, 1, 2}) recording.Hit(id, main_thread, open, {id});
  recording.Hit(100, main_thread, close, {uint64_t{0}});
  recording.Hit(150, helper, fail, {uint64_t{1}});
  recording.Hit(200, main_thread, fail, {uint64_t{1}});
  recording.Hit(250, main_thread, open_bare);
  recording.Hit(300, helper, close, {uint64_t{1}});
  recording.Hit(400, main_thread, close, {uint64_t{7}});
  Save();
  EXPECT_EQ(Durations(), (std::vector{100, -1, 198, 299, 150}));
}

TEST_F(ReadingMarkers, NoSpanReachesAcrossATimeWhenItWasOff) {
  uint64_t at = 0;
  for (const auto& [change, pattern] :
       std::vector<std::pair<std::string, std::string>>{{"stop", ""},
                                                        {"disable", "shop:*"},
                                                        {"disable", "net:*"},
                                                        {"enable", "shop:*"},
                                                        {"disable", "*@libother"},
                                                        {"disable", "*@demo"}}) {
    recording.Hit(at + 1, main_thread, begin);
    recording.Control(at + 2, change, pattern);
    recording.Hit(at + 3, main_thread, end);
    at += 10;
  }
  Save();
  EXPECT_EQ(Durations(), (std::vector{-1, -1, 2, 2, 2, -1}));
  EXPECT_EQ(Span()["unended"], 3);
  EXPECT_EQ(Events({"--marker", "shop:*@demo"}), Events());
}

TEST_F(ReadingMarkers, WhatNeedsCallsOrSamplesSaysSo) {
  WriteShop();
  Save();
  ExpectOneMessage(Weft({"report", "--tree"}), 1, "only markers", "--calls");
  ExpectOneMessage(Weft({"report", "--by", "line"}), 1, "only markers", "--by thread");
  ExpectOneMessage(Weft({"export", "--format", "folded"}), 1, "only markers", "--format ctf");
  ExpectOneMessage(Weft({"replay", "--function", "f"}), 1, "needs calls", "--calls");
  ExpectOneMessage(Weft({"script", "--cpu", "0"}), 1, "markers are recorded without", "--cpu");
  EXPECT_THAT(Text({"report", "--sort", "p99", "--from", "1s"}), HasSubstr("No markers pass"));
  EXPECT_THAT(Text({"replay", "--from", "1s"}), HasSubstr("No calls or markers pass"));
}

using ReadingPauses = WrittenRecordingTest;

TEST_F(ReadingPauses, TheyMayBeAllThereIs) {
  recording.Pause(20, main_thread, "attach", 1500);
  Save();
  EXPECT_THAT(Text({"report"}), HasSubstr("1 pause by weft: 1.50 us in all"));
  EXPECT_THAT(Text({"report"}), HasSubstr("no samples, calls or markers"));
  EXPECT_THAT(Text({"replay"}), HasSubstr("1.500 us  [pause] attach"));
  EXPECT_EQ(Events().at(0)["fields"]["duration_ns"], 1500);
  EXPECT_EQ(Info()["counts"]["pauses"], 1);
  ExpectOneMessage(Weft({"replay", "--marker", "*"}), 1, "no markers", "--markers");
}

}  // namespace
}  // namespace weft::testing
