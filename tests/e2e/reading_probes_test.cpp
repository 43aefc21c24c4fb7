// The commands that read probe hits, structs, and the values of calls.
#include <cmath>

#include "base/text.h"
#include "e2e/written_recording_test.h"
#include "format/composite.h"
#include "support/babeltrace.h"

namespace weft::testing {
namespace {

using namespace std::string_view_literals;

// {"id": id, "sizes": [1, null], "at": "0x10"}
std::string OrderBytes(int64_t id) {
  ByteWriter bytes;
  CompositeWriter out(bytes);
  out.Begin(CompositeTag::kRecord, 3);
  out.Key("id");
  out.Scalar(FieldType::kSigned, id);
  out.Key("sizes");
  out.Begin(CompositeTag::kList, 2);
  out.Scalar(FieldType::kUnsigned, uint64_t{1});
  out.Scalar(FieldType::kUnsigned, {});
  out.Key("at");
  out.Scalar(FieldType::kPointer, uint64_t{16});
  return bytes.bytes();
}

class ReadingProbes : public WrittenRecordingTest {
 protected:
  static std::vector<Json> ObjectsOf(std::string_view lines) {
    std::vector<Json> objects;
    for (const std::string_view line : Split(lines, '\n')) {
      if (!line.empty()) objects.push_back(Json::parse(line));
    }
    return objects;
  }

  CatalogBuilder& definitions() { return recording.writer().definitions(); }

  KindId Probe(std::string name, std::vector<Field> fields) {
    return definitions().AddKind(ProbeKind(std::move(name), std::move(fields), "", "/bin/demo"));
  }

  FrameId FrameOf(std::string_view function) {
    recording.Function(function);
    const Catalog& catalog = definitions().catalog();
    FrameId id{};
    while (catalog.strings[catalog.frames[id].function.name] != function) {
      id = FrameId{Index(id) + 1};
    }
    return id;
  }

  KindId ValuesKind(std::string_view type, const std::string& function, std::vector<Field> fields) {
    fields.insert(fields.begin(), {std::string(kStackPointerField)});
    const FrameId frame = FrameOf(function);
    return definitions().AddKind(CallValuesKind(type, function, std::move(fields), "/bin/demo",
                                                definitions().catalog().frames[frame].offset));
  }

  // The stack pointer is in the units of CallRecording::Write.
  void Values(uint64_t time_ns, KindId kind, uint64_t stack_pointer, std::vector<Value> values) {
    values.insert(values.begin(), 0x7ffc'0000'0000 + (stack_pointer * 16));
    recording.Hit(time_ns, main_thread, kind, values);
  }

  void HitWithStack(uint64_t time_ns, TaskId task, KindId kind, std::string_view function) {
    const StackId root = definitions().InternStack(kEmptyStack, FrameOf("main"));
    const StackId stack = definitions().InternStack(root, FrameOf(function));
    recording.writer().Write({time_ns, kind, task, stack, 1});
  }

  // The field n of each entry of f, or -1. Both commands must agree.
  std::vector<int> Arguments(const Argv& filters = {}) const {
    const auto of = [](const std::vector<Json>& events) {
      std::vector<int> found;
      for (const Json& event : events) {
        if (event["type"] == "enter" && event["name"] == "f") {
          found.push_back(event["fields"].value("n", -1));
        }
      }
      return found;
    };
    std::vector<int> found = of(ObjectsOf(Weft(Argv{"replay", "--json"} + filters).out));
    if (filters.empty() || filters.front() != "--min-time") {
      EXPECT_EQ(of(Events(filters)), found);
    }
    return found;
  }

  // Calls of f, with n counting from 1 at each of the times.
  void SaveCallsOfF(std::string_view calls, const std::vector<uint64_t>& times) {
    recording.TraceCalls();
    const KindId kind = ValuesKind(kArgumentsType, "f", {{"n"}});
    uint64_t n = 0;
    for (const uint64_t time_ns : times) Values(time_ns, kind, 90, {++n});
    recording.Write(main_thread, calls);
    Save();
  }

  void SaveParser() {
    recording.TraceCalls();
    const std::string parse = "parse(char*,int)";
    const KindId arguments =
        ValuesKind(kArgumentsType, parse, {{"text", FieldType::kString}, {"n"}});
    const KindId result = ValuesKind(kResultType, parse, {{"$retval", FieldType::kSigned}});
    const std::string order = OrderBytes(4);
    Values(100, ValuesKind(kArgumentsType, "main", {}), 99, {});
    Values(109, arguments, 90, {"GET /"sv, uint64_t{5}});
    Values(119, result, 90, {int64_t{0}});
    Values(200, arguments, 90, {"PUT"sv, uint64_t{3}});
    recording.Hit(210, recording.AddThread(7, 7, "demo"),
                  Probe("cart.cpp:42", {{"order", FieldType::kComposite}}), {order});
    Values(300, result, 90, {int64_t{-1}});
    Values(500, ValuesKind(kResultType, "main", {{"a"}, {"b"}}), 99, {uint64_t{1}, uint64_t{2}});
    recording.Write(main_thread,
                    fmt::format("100+main:99 110+{0}:90 120-{0}:90 200+{0}:90 300-{0}:90 "
                                "500-main:99",
                                parse));
    Save();
  }

  Json HistogramOf(FieldType type, const std::vector<Value>& values) {
    const KindId kind = Probe("p", {{"x", type, true}});
    for (const Value& value : values) recording.Hit(1, main_thread, kind, {value});
    Save();
    return WeftJson({"report", "--histogram", "x"})["groups"][0];
  }
};

TEST_F(ReadingProbes, ReplayShowsValuesWithTheirCalls) {
  SaveParser();
  EXPECT_EQ(Text({"replay"}), R"(
Thread 7 (demo) of process 7 (demo)
    Time (s)    Duration  Function
 0.000000100              main() {
 0.000000110       10 ns    parse(text="GET /", n=5) = 0
 0.000000200                parse(text="PUT", n=3) {
 0.000000210                  [probe] cart.cpp:42 order={"id":4,"sizes":[1,null],"at":"0x10"}
 0.000000300      100 ns    } parse = -1
 0.000000500      400 ns  } main = {a=1, b=2}
)");
  const std::vector<Json> events = Events();
  EXPECT_EQ(ObjectsOf(Weft({"replay", "--json"}).out), events);
  ASSERT_EQ(events.size(), 7);
  EXPECT_EQ(events[1]["fields"], (Json{{"text", "GET /"}, {"n", 5}}));
  EXPECT_EQ(events[2]["fields"], (Json{{"$retval", 0}}));
  EXPECT_EQ(events[4]["depth"], 2);
  EXPECT_THAT(Text({"script"}), HasSubstr("depth=1 text=\"GET /\" n=5\n"));
  EXPECT_THAT(Text({"replay", "--from", "205ns"}), HasSubstr("} parse = -1"));
  EXPECT_THAT(Text({"replay", "--function", "parse"}), HasSubstr("[probe]"));
  EXPECT_EQ(Info()["counts"]["probe_hits"], 1);
  EXPECT_THAT(Text({"info"}), Not(HasSubstr("arguments of")));
}

TEST_F(ReadingProbes, CtfHasValuesAndStructs) {
  if (!HasBabeltrace()) GTEST_SKIP() << "babeltrace2 is not installed";
  SaveParser();
  Text({"export", "--format", "ctf", "-o", "trace"});
  const std::string text = Run({"babeltrace2", "trace"}).out;
  EXPECT_THAT(text, HasSubstr(R"(text = "GET /", n = 5 })"));
  EXPECT_THAT(text, HasSubstr("_retval = -1 }"));
  EXPECT_THAT(text, HasSubstr(R"(order = "{\"id\":4,\"sizes\":[1,null],)"));
  EXPECT_THAT(text, Not(HasSubstr("_sp")));
}

TEST_F(ReadingProbes, ReaderWrittenFromTheFormatDocumentAgrees) {
  if (Run({"/usr/bin/python3", "-c", "import xxhash, zstandard"}).status != 0) {
    GTEST_SKIP() << "python3-xxhash and python3-zstandard are not installed";
  }
  SaveParser();
  const Outcome outcome = Run({"/usr/bin/python3", WEFT_SOURCE_DIR "/tests/independent_reader.py",
                               "--values", "weft.data"});
  const std::vector<Json> theirs = ObjectsOf(outcome.out);
  ASSERT_EQ(theirs.size(), 7) << outcome.err;
  EXPECT_EQ(theirs[4]["fields"], Events()[4]["fields"]);
}

TEST_F(ReadingProbes, ValuesOfACallThatIsLeftOutPassToNoOther) {
  SaveCallsOfF("10+f:90 11-f:90 20+f:90 90-f:90 100+f:90 190-f:90", {9, 99});
  EXPECT_EQ(Arguments(), (std::vector{1, -1, 2}));
  EXPECT_EQ(Arguments({"--min-time", "50ns"}), (std::vector{-1, 2}));
  EXPECT_EQ(Arguments({"--from", "15ns"}), (std::vector{-1, 2}));
  EXPECT_EQ(Arguments({"--from", "100ns"}), (std::vector{2}));
}

TEST_F(ReadingProbes, ValuesOutlastAHandlerButNotALossOrTheirCaller) {
  SaveCallsOfF(
      "1+main:99 11+handler:50 12+f:40 13-f:40 14-handler:50 15+f:90 16-f:90 21!1 22+f:90 23-f:90 "
      "31+g:90 32-g:90 33+f:90 34-f:90 41-main:99 42+main:99 43+f:90 44-f:90 52+f:90 53-f:90",
      {10, 20, 30, 40, 50, 52});
  EXPECT_EQ(Arguments(), (std::vector{-1, 1, -1, -1, -1, 6}));
}

TEST_F(ReadingProbes, ValuesKeepTheirOrderOnACoarseClock) {
  SaveCallsOfF("10+f:90 10-f:90 10+f:90 10-f:90 20+f:90 30-f:90", {9, 10, 10});
  EXPECT_EQ(Arguments(), (std::vector{1, 2, 3}));
}

TEST_F(ReadingProbes, ThreadsAndRecursiveCallsKeepTheirOwnValues) {
  recording.TraceCalls();
  const KindId kind = ValuesKind(kArgumentsType, "f", {{"n"}});
  const TaskId helper = recording.AddThreadBeside(main_thread, 8, "helper");
  recording.Hit(10, main_thread, recording.Marker("shop:open"));
  Values(10, kind, 90, {uint64_t{1}});
  Values(11, kind, 80, {uint64_t{2}});
  recording.Hit(12, helper, kind, {uint64_t{90} * 16, uint64_t{3}});
  recording.Write(main_thread, "10+f:90 11+f:80 15-f:80 20-f:90");
  recording.Write(helper, "12+f:90 13-f:90");
  Save();
  EXPECT_EQ(Arguments(), (std::vector{1, 2, 3}));
  EXPECT_EQ(Arguments({"--tid", "8"}), (std::vector{3}));
  EXPECT_EQ(Arguments({"--to", "11ns"}), (std::vector{1, 2}));
  const Json rows = WeftJson({"report", "--by-value", "n", "--depth", "1"})["groups"][0]["values"];
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0]["total_ns"], 10);
  EXPECT_EQ(rows[1]["value"], 3);
}

TEST_F(ReadingProbes, OddCompositesGiveValidJson) {
  const KindId kind = Probe("p", {{"v", FieldType::kComposite}});
  std::string deep;
  for (int i = 0; i < 100'000; ++i) deep += "\x12\x01";
  for (const std::string_view bytes :
       {std::string_view(deep), "\x11\x7f"sv, "\x06"sv, "\x63"sv, ""sv, "\x10\x10"sv,
        "\x11\x02\x01k\x10\x01k\x05\x02"sv, "\x03\x03RED"sv}) {
    recording.Hit(1, main_thread, kind, {bytes});
  }
  Save();
  Json values;
  for (const Json& event : Events()) values.push_back(event["fields"]["v"]);
  EXPECT_EQ(values.dump(), R"([null,null,null,null,null,null,{"k":null,"k_2":true},"RED"])");
  ExpectOneMessage(Weft({"report", "--by-value", "v[0].a"}), 1, "no value named", "weft script");
}

TEST_F(ReadingProbes, StacksOfHitsMakeTreesAndFilter) {
  const KindId read = Probe("vfs_read@kernel", {});
  HitWithStack(10, main_thread, read, "load");
  HitWithStack(20, main_thread, read, "load");
  HitWithStack(30, main_thread, Probe("save%return", {}), "save");
  Save();
  EXPECT_EQ(Text({"export", "--format", "folded", "--no-inline"}),
            "\ndemo;main;load 2\ndemo;main;save 1\n");
  EXPECT_EQ(WeftJson({"report", "--tree"})["tree"][0]["total_hits"], 3);
  EXPECT_THAT(Text({"report", "--callers", "load"}), HasSubstr("Hits  Function"));
  EXPECT_THAT(Text({"report"}), HasSubstr("Count  Probe\n    2  vfs_read@kernel\n"));
  EXPECT_EQ(WeftJson({"report", "--by", "thread"})["probe_rows"][0]["tid"], 7);
  EXPECT_THAT(Text({"replay"}), HasSubstr("  at save (demo+"));
  EXPECT_EQ(Events({"--function", "load"}).size(), 2);
  EXPECT_EQ(Events({"--probe", "vfs_read@kernel"}).size(), 2);
  EXPECT_EQ(Events({"--probe", "save*"}).size(), 1);
  EXPECT_EQ(Events({"--cpu", "1"}).size(), 3);
  ExpectOneMessage(Weft({"report", "--by", "line"}), 1, "only probe hits", "--by thread");
}

TEST_F(ReadingProbes, ViewsThatNeedStacksSayHowToGetThem) {
  recording.Hit(1, main_thread, Probe("p", {}));
  Save();
  ExpectOneMessage(Weft({"report", "--tree"}), 1, "only probe hits", "--probe-stacks");
  ExpectOneMessage(Weft({"export", "--format", "folded"}), 1, "only probe hits", "--probe-stacks");
}

TEST_F(ReadingProbes, ReportGroupsByAValue) {
  SaveParser();
  EXPECT_EQ(Text({"report", "--by-value", "text", "--sort", "total"}), R"(
demo

2 calls of parse(char*,int) (demo)
Count   Share    Total      p50      p99      Max  text
    1  50.00%   100 ns   100 ns   100 ns   100 ns  "PUT"
    1  50.00%    10 ns    10 ns    10 ns    10 ns  "GET /"
)");
  const auto rows = [&](const Argv& arguments) {
    return WeftJson(Argv{"report", "--by-value"} + arguments)["groups"][0]["values"];
  };
  EXPECT_EQ(rows({"$retval", "--min-time", "50ns"})[0]["value"], -1);
  EXPECT_EQ(rows({"order.id"}), Json::parse(R"([{"value":4,"count":1,"share":1}])"));
  EXPECT_EQ(rows({"order.sizes[0]"})[0]["value"], 1);
  ExpectOneMessage(Weft({"report", "--by-value", "txt"}), 1, "mean text", "weft script");
  ExpectOneMessage(Weft({"report", "--by-value", "order.idd"}), 1, "mean order.id", "weft script");
  ExpectOneMessage(Weft({"report", "--histogram", "$sp"}), 1, "no value named", "weft script");
}

TEST_F(ReadingProbes, ManyValuesShareARowOrBuckets) {
  std::vector<Value> values(3);
  for (int64_t i = -6000; i < 6000; ++i) values.emplace_back(i);
  const Json histogram = HistogramOf(FieldType::kSigned, values);
  EXPECT_EQ(histogram["nulls"], 3);
  EXPECT_EQ(histogram["min"], -6000);
  EXPECT_EQ(histogram["mean"], -0.5);
  ASSERT_EQ(histogram["buckets"].size(), 12);
  EXPECT_EQ(histogram["buckets"][5]["count"], 1024);
  EXPECT_THAT(Text({"report", "--histogram", "x"}), HasSubstr("█  -1024 to -1\n"));
  EXPECT_EQ(WeftJson({"report", "--by-value", "x"})["groups"][0]["other"]["count"], 2001);
  EXPECT_THAT(Text({"report", "--by-value", "x", "--limit", "2"}), HasSubstr("9,998 more rows"));
}

TEST_F(ReadingProbes, AnOutlierMakesBucketsDouble) {
  std::vector<Value> values = {1e300, std::nan(""), -0.3};
  for (int i = 0; i < 32; ++i) values.emplace_back(i * 1.0);
  const Json histogram = HistogramOf(FieldType::kFloat, values);
  ASSERT_EQ(histogram["buckets"].size(), 8);
  EXPECT_EQ(histogram["buckets"][0]["below"], -0.25);
  EXPECT_EQ(histogram["buckets"][1]["value"], 0);
  EXPECT_EQ(histogram["buckets"][6]["count"], 16);
  EXPECT_EQ(histogram["values"][0]["value"], "NaN");
}

TEST_F(ReadingProbes, SamplesOfTracepointsHaveTheirFields) {
  EventKind kind = SampleKind("sched:sched_switch", "events", "");
  kind.fields.push_back({"next_comm", FieldType::kString});
  recording.Hit(1, main_thread, definitions().AddKind(kind), {uint64_t{1}, "idle"sv});
  Save();
  EXPECT_EQ(Events()[0]["fields"]["next_comm"], "idle");
  EXPECT_THAT(Text({"report", "--histogram", "next_comm"}), HasSubstr("█  \"idle\"\n"));
}

}  // namespace
}  // namespace weft::testing
