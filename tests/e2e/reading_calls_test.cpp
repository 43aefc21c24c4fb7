// The commands that read calls, on recordings whose every time is chosen.
#include "base/files.h"
#include "e2e/weft_test.h"
#include "format/chunk.h"
#include "support/call_recording.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;

// They record nothing, and so run where sampling is denied too.
class ReadingCalls : public WeftTest {
 protected:
  void SetUp() override {
    launch.directory = scratch.path();
    weft = WEFT_BINARY_DIR "/bin/weft";
  }

  void Save() { scratch.Write("weft.data", recording.Close(10'000)); }

  void SaveExample() {
    recording.Write(main_thread, "100+main:99 200+parse:90 300+parse:80 310+lex:70 340-lex:70");
    recording.Write(recording.AddThread(7, 8, "helper"), "250+work:50 450-work:50 460!2");
    recording.Write(main_thread, "400-parse:80 500-parse:90 600+lex:90 610-lex:90 2100-main:99");
    Save();
  }

  // Without its first line, as it names the thread.
  std::string Replay(const Argv& arguments = {}) {
    const Outcome outcome = Weft(Argv{"replay"} + arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out.substr(outcome.out.find('\n'));
  }

  void AddSample(uint64_t time_ns, const std::string& function) {
    CatalogBuilder& definitions = recording.writer().definitions();
    const FrameId frame = definitions.InternFrame(definitions.AddModule({"/bin/demo"}), 5).first;
    definitions.SetFunction(frame, {definitions.InternString(function)});
    const Value period = uint64_t{1000};
    recording.writer().Write({.time_ns = time_ns,
                              .kind = definitions.AddKind(SampleKind("cpu-clock", "ns", "1 Hz")),
                              .task = recording.AddThread(7, 7, "renamed"),
                              .stack = definitions.InternStack(kEmptyStack, frame),
                              .values = {&period, 1}});
  }

  CallRecording recording;
  TaskId main_thread = recording.AddThread(7, 7, "demo");
};

TEST_F(ReadingCalls, ReplayNestsEachThreadsCalls) {
  SaveExample();
  EXPECT_EQ("\n" + Weft({"replay"}).out, R"(
Thread 7 (demo) of process 7 (demo)
    Time (s)    Duration  Function
 0.000000100              main {
 0.000000200                parse {
 0.000000300                  parse {
 0.000000310       30 ns        lex
 0.000000400      100 ns      } parse
 0.000000500      300 ns    } parse
 0.000000600       10 ns    lex
 0.000002100    2.000 us  } main

Thread 8 (helper) of process 7 (demo)
    Time (s)    Duration  Function
 0.000000250      200 ns  work
)");
}

TEST_F(ReadingCalls, ReplayMarksWhatDidNotSimplyReturn) {
  recording.Write(main_thread,
                  "10+main:99 20+try:90 30+throw:80 40+first:90 50>first:90 60+[puts:90 "
                  "61+puts:90 69-puts:90 70-[puts:90 75*[time:90 80+resume:90 90+body:9000000 "
                  "100-resume:90 110+resume:90 120-body:9000000 130-resume:90 135!1 "
                  "140+\x1b[2J:90 150!4");
  Save();
  const std::string text = Replay();
  EXPECT_THAT(text, HasSubstr(R"(
 0.000000010              main {
 0.000000020                try {
 0.000000030       10 ns      throw  [unwound]
 0.000000040       20 ns    } try  [unwound]
 0.000000040       10 ns    first  [tail call]
 0.000000060                puts {  [libcall]
 0.000000061        8 ns      puts
 0.000000070       10 ns    } puts
 0.000000075                time  [libcall] [untimed]
 0.000000080                resume {
 0.000000090       10 ns      body  [other stack] [suspended]
 0.000000100       20 ns    } resume
 0.000000110                resume {
 0.000000120       10 ns      body  [other stack] [resumed]
 0.000000130       20 ns    } resume
 0.000000135                [events were lost here]
 0.000000140       10 ns    \x1b[2J  [killed]
 0.000000150      140 ns  } main  [killed]
)"));
  EXPECT_THAT(text, HasSubstr("[killed] left by a crash"));
  EXPECT_EQ(Row(WeftJson({"report"})["functions"], "time")["calls"], 1);
}

TEST_F(ReadingCalls, ReplayFilters) {
  SaveExample();
  EXPECT_THAT(Replay({"--function", "parse", "--depth", "1"}),
              HasSubstr("Function\n 0.000000200      300 ns  parse\n\nShowing only"));
  EXPECT_THAT(Replay({"--min-time", "101ns", "--tid", "7"}), HasSubstr(R"(main {
 0.000000200      300 ns    parse
 0.000002100    2.000 us  } main

Showing only)"));
  EXPECT_THAT(Replay({"--from", "450ns", "--to", "605ns", "--thread", "demo"}), HasSubstr(R"(
 0.000000450              main {  [began earlier]
 0.000000450       50 ns    parse  [began earlier]
 0.000000600        5 ns    lex  [continues]
 0.000000605      155 ns  } main  [continues]
)"));
}

TEST_F(ReadingCalls, DeepRecursionKeepsLinesShort) {
  std::string script;
  for (int depth = 0; depth < 3000; ++depth) script += fmt::format("{}+f:{} ", depth, 9000 - depth);
  recording.Write(main_thread, script);
  Save();
  EXPECT_THAT(Replay(), HasSubstr("} f  [still running]"));
  EXPECT_LT(Replay().size(), 6000 * 100);
  EXPECT_LT(Weft({"report", "--tree"}).out.size(), 3000 * 100);
  EXPECT_THAT(Weft({"export", "--format", "folded"}).out, HasSubstr(";f;[truncated] 9000\n"));
}

TEST_F(ReadingCalls, ReportCountsRecursionOnce) {
  SaveExample();
  EXPECT_EQ("\n" + Weft({"report", "--sort", "calls"}).out, R"(
demo
6 calls of 4 functions: 2.20 us of elapsed time, summed over threads
Times include the tracer's cost: about 26 ns a call, 153 ns for these

Calls     Self    Total      p50      p99      Max  Module  Function
    2   270 ns   300 ns   100 ns   300 ns   300 ns  demo    parse
    2    40 ns    40 ns    10 ns    30 ns    30 ns  demo    lex
    1  1.69 us     2 us     2 us     2 us     2 us  demo    main
    1   200 ns   200 ns   200 ns   200 ns   200 ns  demo    work
)");
  const Json report = WeftJson({"report", "--by", "thread", "--sort", "max"});
  EXPECT_EQ(report["call_cost_ns"], 25.5);
  EXPECT_EQ(Row(report["functions"], "parse"), Json::parse(R"({"name": "parse", "module": "demo",
      "module_path": "/bin/demo", "calls": 2, "self_ns": 270, "total_ns": 300, "p50_ns": 100,
      "p99_ns": 300, "max_ns": 300})"));
  EXPECT_EQ(Row(report["rows"], "helper")["total_ns"], 200);
  EXPECT_EQ(WeftJson({"report", "--by", "module"})["rows"][0]["total_ns"], 2200);
  EXPECT_EQ(Info()["counts"]["calls"], 6);
}

TEST_F(ReadingCalls, TreesAndFoldedStacks) {
  SaveExample();
  EXPECT_THAT(Weft({"report", "--tree", "--tid", "7"}).out, HasSubstr(R"(
    1  1.69 us     2 us  main  demo
    1   200 ns   300 ns    parse  demo
    1    70 ns   100 ns      parse  demo
    1    30 ns    30 ns        lex  demo
    1    10 ns    10 ns    lex  demo
)"));
  EXPECT_THAT(Weft({"report", "--callers", "lex"}).out, HasSubstr(R"(
    2    40 ns  lex  demo
    1    30 ns    parse  demo
    1    30 ns      parse  demo
    1    30 ns        main  demo
    1    10 ns    main  demo
)"));
  EXPECT_EQ(WeftJson({"report", "--tree"})["tree"][1]["total_ns"], 300);
  EXPECT_EQ(Weft({"export", "--format", "folded", "--depth", "2"}).out,
            "demo;main 1690\ndemo;main;parse 300\ndemo;main;lex 10\nhelper;work 200\n");
}

TEST_F(ReadingCalls, SamplesAndCallsAreShownTogether) {
  AddSample(320, "lex");
  SaveExample();
  const Json lex = Row(WeftJson({"report"})["functions"], "lex");
  EXPECT_EQ(lex["calls"], 2);
  EXPECT_EQ(lex["self_samples"], 1);
  EXPECT_THAT(Weft({"report"}).out, ::testing::AllOf(HasSubstr("p99"), HasSubstr("100.00%")));
  EXPECT_EQ(WeftJson({"report", "--by", "thread"})["rows"].size(), 2);
  EXPECT_EQ(WeftJson({"report", "--thread", "renamed"})["calls"], 5);

  std::vector<std::string> listed;
  for (const Json& event : Events({"--from", "250ns", "--to", "400ns"})) {
    listed.push_back(fmt::format("{} {} {}", event["time_ns"].get<int>(),
                                 event["type"].get<std::string>(),
                                 event["name"].get<std::string>()));
  }
  EXPECT_THAT(listed, ElementsAre("250 enter work", "300 enter parse", "310 enter lex",
                                  "320 sample cpu-clock", "340 exit lex", "400 exit parse"));
  EXPECT_THAT(
      Weft({"script"}).out,
      HasSubstr("0.000000340 demo 7/7 exit lex (demo) depth=3 duration_ns=30 ending=return"));
}

TEST_F(ReadingCalls, DamagedChunkIsAGapAndTheRestIsRead) {
  SaveExample();
  std::string bytes = scratch.Read("weft.data");
  const size_t second_block = bytes.rfind(std::string(kSyncMarker) + '\x08');
  bytes[second_block + kChunkHeaderSize + 4] ^= 1;
  scratch.Write("weft.data", bytes);
  EXPECT_THAT(Replay(), ::testing::AllOf(HasSubstr("events were lost"), HasSubstr("damaged")));
  EXPECT_EQ(WeftJson({"report"})["calls"], 5);
  EXPECT_EQ(WeftJson({"report", "--tree"})["gaps"], Info()["gaps"]);
}

TEST_F(ReadingCalls, WhatIsNotRecordedIsExplained) {
  SaveExample();
  ExpectOneMessage(Weft({"report", "-e", "cycles"}), 1, "no samples", "--sample");
  ExpectOneMessage(Weft({"report", "--by", "cpu"}), 1, "without their CPU", "--sample");
  const std::string samples = WEFT_SOURCE_DIR "/tests/fixtures/v1.data";
  ExpectOneMessage(Weft({"replay", samples}), 1, "needs calls", "weft record --calls");
  ExpectOneMessage(Weft({"report", "--sort", "p99", samples}), 1, "needs calls", "--calls");
}

TEST_F(ReadingCalls, VersionOneFixtureStillGivesItsAnswers) {
  const std::string fixture = WEFT_SOURCE_DIR "/tests/fixtures/v1-calls";
  const Json report = WeftJson({"report", fixture + ".data"});
  // As the recorded programs printed them.
  EXPECT_EQ(Row(report["functions"], "coro_nest")["calls"], 2500);
  EXPECT_EQ(Row(report["functions"], "tail_ping")["calls"], 10001);
  // Later releases may add keys, so only a change or a removal is a difference.
  for (const Json& change :
       Json::diff(Json::parse(ReadFile(fixture + ".report.json").value()), report)) {
    EXPECT_EQ(change["op"], "add") << change;
  }
}

TEST_F(ReadingCalls, ReaderWrittenFromTheFormatDocumentAgrees) {
  if (Run({"/usr/bin/python3", "-c", "import xxhash, zstandard"}).status != 0) {
    GTEST_SKIP() << "python3-xxhash and python3-zstandard are not installed";
  }
  constexpr std::array kEdges = {"enter", "return", "tail_call", "untimed"};
  std::string script = "5!1 ";
  std::string expected = "7 5 lost\n";
  for (int i = 0, time_ns = 5; i < 2000; ++i) {
    time_ns += i % 7 == 0 ? i : i % 5;
    script += fmt::format("{}{}f{}:{} ", time_ns, "+->*"[i % 4], i % 9, i % 11);
    expected += fmt::format("7 {} {} f{} {}\n", time_ns, kEdges[i % 4], i % 9, i % 11 * 16);
  }
  recording.Write(main_thread, script + "9000000!4");
  Save();
  const Outcome theirs = Run(
      {"/usr/bin/python3", WEFT_SOURCE_DIR "/tests/independent_reader.py", "--calls", "weft.data"});
  EXPECT_EQ(theirs.status, 0) << theirs.err;
  EXPECT_EQ(theirs.out, expected + "7 9000000 killed\n");
}

}  // namespace
}  // namespace weft::testing
