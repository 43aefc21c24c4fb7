// perf script's branch text, through each reader.
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "e2e/weft_test.h"
#include "format/chunk.h"

namespace weft::testing {
namespace {

using ::testing::StartsWith;

constexpr std::string_view kServerBranches = R"(
srv 7/8 20.000000100: 1 branches:u: tr strt 0 [unknown] ([unknown]) => 4002 main+0x2 (/srv)
srv 7/8 20.000000200: 1 branches:u: call 4004 main+0x4 (/srv) => 5000 serve+0x0 (/srv)
srv 7/8 20.000000300: 1 branches:u: tr end  syscall 5004 serve+0x4 (/srv) => 0 [unknown] ([unknown])
srv 7/8 20.000000700: 1 branches:u: tr strt 0 [unknown] ([unknown]) => 5006 serve+0x6 (/srv)
no such line
srv 7/8 20.000000800: 1 branches:u: return 5008 serve+0x8 (/srv) => 4009 main+0x9 (/srv)
 instruction trace error type 1 time 20.000000900 cpu -1 pid 7 tid 8 ip 0 code 8: Lost trace data
)";

class ReadingBranchText : public WeftTest {
 protected:
  void SetUp() override {
    WeftTest::SetUp();
    scratch.Write("weft.data", kServerBranches);
  }

  Outcome InShell(const std::string& script) const {
    return Run({"/bin/bash", "-c", script, weft});
  }
};

TEST_F(ReadingBranchText, EveryReaderTakesIt) {
  const Json info = Info();
  EXPECT_EQ(info["counts"]["branches"], 5);
  EXPECT_EQ(info["counts"]["decode_errors"], 1);
  EXPECT_EQ(info["counts"]["calls"], 2);
  EXPECT_EQ(info["counts"]["call_branches"], 1);
  EXPECT_EQ(info["format_version"], kFormatVersion);
  EXPECT_THAT(Weft({"info"}).out,
              HasSubstr("5 branches, 1 decode error; time 0 is perf's 20.000000100"));

  const Json serve = Row(WeftJson({"report"})["functions"], "serve");
  EXPECT_EQ(serve["calls"], 1);
  EXPECT_EQ(serve["total_ns"], 600);
  EXPECT_EQ(serve["self_ns"], 200);

  const std::string replay = Weft({"replay"}).out;
  EXPECT_THAT(replay, HasSubstr("main {  [began earlier]"));
  EXPECT_THAT(replay, HasSubstr("400 ns      [syscall]"));
  EXPECT_THAT(replay, HasSubstr("1 line not understood at line 6: no such line"));

  const std::vector<Json> events = Events({"--function", "serve"});
  ASSERT_GE(events.size(), 4);
  EXPECT_EQ(events[1]["name"], "[syscall]");
  EXPECT_EQ(events[1]["tid"], 8);
  EXPECT_EQ(Folded().With(";main;serve;[syscall];"), 400);
  EXPECT_EQ(Weft({"export", "--format", "ctf", "-o", "trace"}).status, 0);
  EXPECT_THAT(scratch.Read("trace/metadata"), HasSubstr("decode_errors"));
}

TEST_F(ReadingBranchText, EachOfSeveralHasItsOwnTimeZero) {
  EXPECT_THAT(InShell("sed 's/ 20[.]/ 31./' weft.data > later; $0 info weft.data later").out,
              HasSubstr("time 0 is perf's 31.000000100 in later, 20.000000100 in weft.data\n"));
}

TEST_F(ReadingBranchText, PipesGiveWhatFilesDo) {
  const std::string expected = Weft({"replay"}).out;
  for (const char* script : {
           "cat weft.data | $0 replay -i -",
           "$0 replay - < weft.data",
           "$0 replay -i <(sleep 0.7; cat weft.data)",
           "cat weft.data | $0 replay -i /dev/stdin",
           "mkfifo fifo; cat weft.data > fifo & $0 replay -i fifo",
       }) {
    EXPECT_EQ(InShell(script).out, expected) << script;
  }
  ExpectOneMessage(InShell("true | $0 report -i -"), 1, "standard input is empty", "run it again");
  launch.terminal_columns = 200;
  EXPECT_THAT(Weft({"report", "-i", "-"}).out, HasSubstr("standard input is a terminal"));
}

// Its spans and values take a second reader.
TEST_F(ReadingBranchText, RecordingCanComeThroughAPipeToo) {
  std::filesystem::copy_file(WEFT_SOURCE_DIR "/tests/fixtures/v1-markers.data",
                             scratch / "markers");
  const std::string expected = Weft({"script", "--json", "-i", "markers"}).out;
  EXPECT_THAT(expected, HasSubstr("\"marker\""));
  EXPECT_EQ(InShell("cat markers | $0 script --json -i -").out, expected);
  ExpectOneMessage(InShell("cat markers | TMPDIR=/nowhere $0 info -i -"), 1, "/nowhere", "TMPDIR");
}

TEST_F(ReadingBranchText, LongTextGoesThroughATemporaryFile) {
  constexpr uint64_t kCalls = 600'000;
  std::string text;
  uint64_t total_ns = 0;
  for (uint64_t i = 0, ns = 0; i < kCalls; ++i) {
    const uint64_t duration_ns = 1 + i * i % 1499;
    text += fmt::format(
        "{0} 1.{1:09}: call 4004 main+0x4 => 5000 f+0x0\n"
        "{0} 1.{2:09}: return 5004 f+0x4 => 4009 main+0x9\n",
        1 + i % 50, ns, ns + duration_ns);
    ns += duration_ns + 1;
    total_ns += duration_ns;
  }
  scratch.Write("weft.data", text);
  const Json f = Row(WeftJson({"report"})["functions"], "f");
  EXPECT_EQ(f["calls"], kCalls);
  EXPECT_EQ(f["total_ns"], total_ns);
  ExpectOneMessage(InShell("TMPDIR=/nowhere $0 report"), 1, "/nowhere", "TMPDIR");
}

TEST_F(ReadingBranchText, NamesStayText) {
  scratch.Write("weft.data", "\a 7 1.5: call 4004 main+0x4 => 5000 a\x1b]0;\xff+0x0\nbad \x1b]\n");
  for (const char* reader : {"report", "replay", "script", "info"}) {
    const Outcome outcome = Weft({reader});
    EXPECT_EQ((outcome.out + outcome.err).find_first_of("\a\x1b\xff"), std::string::npos) << reader;
    EXPECT_THAT(outcome.out + outcome.err, HasSubstr("bad \\x1b]")) << reader;
  }
}

// Real traces, which are not ours to keep in the repository.
class PublicBranchText : public WeftTest {
 protected:
  void SetUp() override {
    WeftTest::SetUp();
    const std::optional<std::string> answers = ReadFile(data + "expected.json");
    if (!answers) GTEST_SKIP() << "the public traces are not in " << data;
    expected = Json::parse(*answers);
  }

  void Use(const std::string& name) { scratch.Write("weft.data", ReadFile(data + name).value()); }

  // From "script", as folded stacks leave out the calls that took no time.
  std::string Paths() const {
    std::string paths;
    std::vector<std::string> open;
    for (const Json& event : Events()) {
      if (event["type"] != "enter") continue;
      open.resize(event["depth"]);
      open.push_back(event["name"]);
      paths += fmt::format("\n{}\n", fmt::join(open, ";"));
    }
    return paths;
  }

  // Read apart from weft.
  std::map<std::string, int> CallLinesByTarget() const {
    std::map<std::string, int> calls;
    const std::string text = scratch.Read("weft.data");
    for (const std::string_view line : Split(text, '\n')) {
      if (line.find("  call  ") == std::string_view::npos) continue;
      std::string_view target = line.substr(line.find(" => ") + 4);
      TakeWord(target);
      target = Trim(target);
      ++calls[std::string(target.starts_with('[') ? "[unknown]"
                                                  : target.substr(0, target.rfind("+0x")))];
    }
    return calls;
  }

  const std::string data = PublicDataDirectory();
  Json expected;
};

TEST_F(PublicBranchText, EveryFileGivesItsCounts) {
  int files = 0;
  for (const auto& [name, answers] : expected.items()) {
    if (!answers.contains("branch_lines")) continue;
    SCOPED_TRACE(name);
    ++files;
    Use(name);
    const Json counts = Info()["counts"];
    EXPECT_EQ(counts["branches"], answers["branch_lines"]);
    EXPECT_EQ(counts["call_branches"], answers["call_lines"]);
    EXPECT_EQ(counts["decode_errors"], answers["decode_errors"]);
    EXPECT_EQ(GapCount("decode_errors"), answers["decode_errors"]);
    EXPECT_EQ(GapCount("unread_lines"), 0);

    // Tail calls come on top of the lines that say "call".
    std::map<std::string, int> entries;
    int tail_calls = 0;
    for (const Json& event : Events()) {
      if (event["type"] == "enter" && !event.contains("began_earlier")) ++entries[event["name"]];
      if (event.value("ending", "") == "tail_call") ++tail_calls;
    }
    int call_lines = 0;
    for (const auto& [function, lines] : CallLinesByTarget()) {
      call_lines += lines;
      EXPECT_GE(entries[function], lines) << function;
      EXPECT_LE(entries[function], lines + tail_calls) << function;
    }
    EXPECT_EQ(call_lines, answers["call_lines"]);
  }
  EXPECT_EQ(files, ListDirectory(data + "branch-text").size() + 1);
}

TEST_F(PublicBranchText, ReportedShapes) {
  Use("reported/branch-shapes.txt");
  const Json functions = WeftJson({"report"})["functions"];
  EXPECT_EQ(functions.size(), 5);
  EXPECT_EQ(Row(functions, "run_queue")["total_ns"], 100);
  EXPECT_EQ(Row(functions, "dispatch")["total_ns"], 1000);
  EXPECT_EQ(Row(functions, "[untraced]")["total_ns"], 400);
  EXPECT_EQ(Folded().With(";main;dispatch;std::map"), 600);
}

TEST_F(PublicBranchText, WholeProgramHasOneRoot) {
  Use("branch-text/hello_world_userspace.old.perf");
  EXPECT_EQ(Folded().ShareWith(";_start;"), 1);
  EXPECT_THAT(Paths(), HasSubstr(";main;puts;fputs;strlen\n"));
  EXPECT_THAT(Paths(), HasSubstr(";__stdio_write;[syscall]\n"));
  EXPECT_THAT(Weft({"replay"}).out, Not(HasSubstr("[unwound]")));
}

TEST_F(PublicBranchText, SnapshotsFindTheirCallers) {
  for (const char* name : {"hello_world_with_kernel_tracing.old", "demo_with_branch_misses"}) {
    SCOPED_TRACE(name);
    Use(fmt::format("branch-text/{}.perf", name));
    EXPECT_THAT(Paths(), StartsWith("\nmain\n"));
    EXPECT_EQ(Folded({"--calls"}).ShareWith(";main;"), 1);
    EXPECT_THAT(Paths(), HasSubstr(";_dl_close_worker;_dl_unmap"));
    EXPECT_THAT(Paths(), Not(HasSubstr("asm_exc_page_fault;_dl_")));
    EXPECT_THAT(Weft({"replay"}).out, Not(HasSubstr("[unwound]")));
  }
  EXPECT_EQ(Info()["counts"]["samples"], 1723);
}

TEST_F(PublicBranchText, DecodingResumesAfterErrors) {
  Use("branch-text/page_fault.perf");
  EXPECT_THAT(Paths(), HasSubstr("\n_dl_catch_exception;_fini;asm_exc_page_fault;error_entry\n"));
  Use("branch-text/memmove_decode_error.perf");
  const Json memmove = Row(WeftJson({"report"})["functions"], "__memmove_avx_unaligned_erms");
  EXPECT_EQ(memmove["calls"], 2);
  EXPECT_EQ(memmove["earlier_calls"], 1);
}

TEST_F(PublicBranchText, ExceptionsAndGoroutinesUnwind) {
  Use("branch-text/simple_gogo.perf");
  EXPECT_THAT(Paths(), HasSubstr(";runtime.chanrecv1;runtime.chanrecv;runtime.releaseSudog\n"));
  Use("branch-text/ocaml_exceptions.perf");
  EXPECT_EQ(std::ranges::count_if(
                Events(), [](const Json& event) { return event.value("ending", "") == "unwound"; }),
            21);
}

}  // namespace
}  // namespace weft::testing
