// The commands that read a recording, on a pipe and on a terminal.
#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "e2e/weft_test.h"

namespace weft::testing {
namespace {

using ::testing::ContainsRegex;

const std::vector<Argv> kReaders = {
    {"report"}, {"report", "--tree"}, {"report", "--by", "thread"},
    {"info"},   {"script"},           {"export", "--format", "folded"}};

int Sum(const Json& rows, const char* key) {
  int sum = 0;
  for (const Json& row : rows) sum += row[key].get<int>();
  return sum;
}

class Reading : public WeftTest {
 protected:
  void RecordTwoPrograms() {
    Record({"sh", "-c", Workload("shares") + " 0.3; " + Workload("places") + " signal"});
  }
};

TEST_F(Reading, EveryViewAccountsForEverySample) {
  RecordTwoPrograms();
  const int samples = Info()["counts"]["samples"];
  EXPECT_GT(samples, 400);
  EXPECT_EQ(Events().size(), samples);
  EXPECT_EQ(Folded().With(""), samples);
  EXPECT_EQ(Sum(WeftJson({"report"})["functions"], "self_samples"), samples);
  EXPECT_EQ(Sum(WeftJson({"report", "--tree"})["tree"], "self_samples"), samples);
  for (const char* key : {"module", "line", "thread", "process", "cpu"}) {
    EXPECT_EQ(Sum(WeftJson({"report", "--by", key})["rows"], "self_samples"), samples) << key;
    EXPECT_THAT(Weft({"report", "--by", key}).out, ContainsRegex("[0-9]\\.[0-9][0-9]%"));
  }
}

TEST_F(Reading, CallersLeadBackToTheRoot) {
  RecordTwoPrograms();
  const Json callers = WeftJson({"report", "--callers", "medium_leaf"})["callers"];
  const std::vector<std::string> chain = {"medium_leaf", "medium_mid", "medium_top", "main"};
  for (size_t depth = 0; depth < chain.size(); ++depth) {
    EXPECT_EQ(callers.at(depth)["name"], chain[depth]);
    EXPECT_EQ(callers.at(depth)["depth"], depth);
  }
  EXPECT_EQ(callers[0]["total_samples"], Folded().With(";medium_leaf;"));
  EXPECT_THAT(Weft({"report", "--callers", "medium_leaf"}).out,
              ContainsRegex("medium_leaf.*medium_mid.*medium_top"));
  ExpectOneMessage(Weft({"report", "--callers", "medium_leef"}), 1, "did you mean medium_leaf",
                   "glob");
}

TEST_F(Reading, FiltersSelectWhatTheyName) {
  RecordTwoPrograms();
  const std::vector<Json> events = Events();
  const auto expect_count = [&](const Argv& filter, auto matches) {
    const auto expected = std::ranges::count_if(events, matches);
    EXPECT_GT(expected, 0);
    EXPECT_EQ(WeftJson(Argv{"report"} + filter)["samples"], expected) << filter[0];
    EXPECT_EQ(Events(filter).size(), expected) << filter[0];
  };
  const Json& last = events.back();
  expect_count({"--from", "100ms", "--to", "0.4s"}, [](const Json& e) {
    return e["time_ns"] >= 100'000'000 && e["time_ns"] <= 400'000'000;
  });
  expect_count({"--tid", last["tid"].dump()},
               [&](const Json& e) { return e["tid"] == last["tid"]; });
  expect_count({"--pid", last["pid"].dump()},
               [&](const Json& e) { return e["pid"] == last["pid"]; });
  expect_count({"--cpu", last["cpu"].dump()},
               [&](const Json& e) { return e["cpu"] == last["cpu"]; });
  expect_count({"--thread", "sha*"}, [](const Json& e) { return e["thread"] == "shares"; });
  expect_count({"--function", "/^(big|small)_top$/@shares"}, [](const Json& e) {
    return Row(e["stack"], "big_top").contains("name") ||
           Row(e["stack"], "small_top").contains("name");
  });
  EXPECT_THAT(Weft({"report", "--from", "1h"}).out, HasSubstr("No samples pass the filters"));
}

TEST_F(Reading, MisuseIsStatusTwoAndABadFileIsStatusOne) {
  Record({"true"});
  ExpectOneMessage(Weft({"reprot"}), 2, "did you mean report", "--help");
  ExpectOneMessage(Weft({"report", "--by", "colour"}), 2, "'colour'", "module");
  ExpectOneMessage(Weft({"report", "--tree", "--by", "cpu"}), 2, "different views", "give one");
  ExpectOneMessage(Weft({"report", "--function", "/(/"}), 2, "regular expression", "glob");
  ExpectOneMessage(Weft({"report", "--limit"}), 2, "needs a value", "--limit N");
  ExpectOneMessage(Weft({"export", "--format", "pdf"}), 2, "'pdf'", "folded");
  ExpectOneMessage(Weft({"export", "--format", "folded", "-o", "weft.data"}), 1, "recording itself",
                   "-o");

  std::string newer = scratch.Read("weft.data");
  newer[8] = 99;
  scratch.Write("newer", newer);
  scratch.Write("foreign", "This is a letter, and no recording.\n");
  scratch.Write("empty", "");
  mkfifo((scratch / "fifo").c_str(), 0600);
  for (const Argv& reader : kReaders) {
    ExpectOneMessage(Weft(reader + Argv{"-i", "missing"}), 1, "does not exist", "weft record");
    ExpectOneMessage(Weft(reader + Argv{"-i", "newer"}), 1, "format version 99", "newer weft");
    ExpectOneMessage(Weft(reader + Argv{"-i", "foreign"}), 1, "not a weft recording",
                     "weft record");
    ExpectOneMessage(Weft(reader + Argv{"-i", "empty"}), 1, "is empty", "again");
    ExpectOneMessage(Weft(reader + Argv{"-i", "fifo"}), 1, "not a regular file", "on disk");
  }
}

TEST_F(Reading, ClosedPipeIsNoErrorButAFullDiskIs) {
  Record({Workload("deepstack"), "0.3"});
  for (const Argv& reader : kReaders) {
    launch.before_exec = [] {
      std::array<int, 2> ends{};
      if (pipe(ends.data()) == 0) dup2(ends[1], 1);
      close(ends[0]);
    };
    const Outcome outcome = Weft(reader);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "");
    launch.before_exec = [] { dup2(open("/dev/full", O_WRONLY | O_CLOEXEC), 1); };
    ExpectOneMessage(Weft(reader), 1, "No space left", "make room");
  }
}

TEST_F(Reading, ExportWritesTheSameToAFileAsToStdout) {
  RecordTwoPrograms();
  EXPECT_EQ(Weft({"export", "--format", "folded", "-o", "out.folded"}).out, "");
  EXPECT_EQ(scratch.Read("out.folded"), Weft({"export", "--format", "folded"}).out);
  EXPECT_EQ(Folded({"--weights"}).With(""), WeftJson({"report"})["weight"]);
}

TEST_F(Reading, OddNamesStayTextInEveryOutput) {
  Shell("objcopy --redefine-sym \"leaf=$(printf 'le\\033]0;af\\007\\377')\" " + Workload("places") +
        " \"$(printf 'pro\\033[31mgram')\"");
  const Outcome recorded = Record({"./pro\033[31mgram", "odd_name", "\033[2J"});
  std::vector<Outcome> outcomes = {recorded, Weft({"report", "--callers", "\033[2J"})};
  for (const Argv& reader : kReaders) {
    outcomes.push_back(Weft(reader));
    if (reader[0] != "export") outcomes.push_back(Weft(reader + Argv{"--json"}));
  }
  for (const Outcome& outcome : outcomes) {
    EXPECT_EQ((outcome.out + outcome.err).find_first_of("\033\007\xff\x9b"), std::string::npos)
        << Printable(outcome.out);
  }
  EXPECT_EQ(WeftJson({"report"})["functions"][0]["name"], "le\033]0;af\007\ufffd");
  EXPECT_EQ(Events().back()["thread"], "\033[2J\"a;b\n\ufffd\u009b");
  EXPECT_GT(Folded().ShareWith(R"(\x1b[2J"a:b\x0a\xff\xc2\x9b;_start;)"), 0.9);
}

TEST_F(Reading, VersionOneFixtureStillGivesItsAnswers) {
  const std::string fixtures = WEFT_SOURCE_DIR "/tests/fixtures/";
  std::filesystem::copy_file(fixtures + "v1.data", scratch / "weft.data");
  EXPECT_EQ(Weft({"export", "--format", "folded"}).out, ReadFile(fixtures + "v1.folded").value());
  // Later releases may add keys, so only a change or a removal is a difference.
  for (const Json& change :
       Json::diff(Json::parse(ReadFile(fixtures + "v1.info.json").value()), Info())) {
    EXPECT_EQ(change["op"], "add") << change;
  }
}

TEST_F(Reading, ReaderWrittenFromTheFormatDocumentAgrees) {
  const std::string reader = WEFT_SOURCE_DIR "/tests/independent_reader.py";
  if (Run({"/usr/bin/python3", "-c", "import xxhash, zstandard"}).status != 0) {
    GTEST_SKIP() << "python3-xxhash and python3-zstandard are not installed";
  }
  RecordTwoPrograms();
  Record({"--append", Workload("inlined")});
  const Outcome theirs = Run({"/usr/bin/python3", reader, "weft.data"});
  EXPECT_EQ(theirs.status, 0) << theirs.err;
  EXPECT_THAT(theirs.out, HasSubstr("shop::Price()"));
  EXPECT_EQ(theirs.out, Weft({"export", "--format", "folded"}).out);
}

class Terminal : public WeftTest {
 protected:
  void UseTerminal(int columns, const std::string& pager = "") {
    launch.terminal_columns = columns;
    launch.environment = {"TERM=xterm", "PAGER=" + pager};
  }
};

TEST_F(Terminal, RecordShowsAStatusLineAndTheNextCommand) {
  UseTerminal(80);
  const std::string screen = Record({"-o", "my run.data", Workload("shares"), "0.8"}).out;
  EXPECT_THAT(screen, ContainsRegex("recording [0-9.]+ s, [0-9]+ samples"));
  EXPECT_THAT(screen, HasSubstr("weft report -i 'my run.data'"));
  EXPECT_THAT(screen.substr(screen.rfind("recording")), HasSubstr("\033[r"))
      << "scrolling was not restored";
}

TEST_F(Terminal, CtrlCThatTheCommandSurvivesEndsNothing) {
  UseTerminal(80);
  Child recorder = Start(Recorder({Workload("count_signals")}));
  recorder.AwaitOut("ready");
  recorder.Type("\003");
  recorder.AwaitOut("INT");
  SleepMs(300);
  recorder.Type("\004");
  const Outcome outcome = recorder.Finish();
  EXPECT_EQ(outcome.status, 3);
  EXPECT_EQ(outcome.out.find("INT"), outcome.out.rfind("INT"));
  launch.terminal_columns.reset();
  EXPECT_GT(Folded().With(";shutdown_work;"), 50);
}

TEST_F(Terminal, ReportIsColouredAndFitsButIsPlainAndWholeOnAPipe) {
  Record({WEFT_BINARY_DIR "/examples/word_count"});
  const std::string piped = Weft({"report"}).out;
  EXPECT_THAT(piped, Not(HasSubstr("\033")));
  EXPECT_THAT(
      piped,
      HasSubstr(
          "example::FindTally(std::vector<example::Tally, std::allocator<example::Tally> >&"));
  UseTerminal(70);
  EXPECT_THAT(Weft({"report"}).out, HasSubstr("\033[31m"));
  launch.environment.emplace_back("NO_COLOR=1");
  for (const Argv& view :
       {Argv{"report"}, Argv{"report", "--tree"}, Argv{"report", "--by", "line"}}) {
    const std::string screen = Weft(view).out;
    EXPECT_THAT(screen, HasSubstr("example::FindTally(…)"));
    EXPECT_THAT(screen, Not(HasSubstr("\033")));
    for (const std::string_view line : Split(screen, '\n')) {
      EXPECT_LE(std::ranges::count_if(Trim(line), [](char c) { return (c & 0xc0) != 0x80; }), 70)
          << line;
    }
  }
}

TEST_F(Terminal, ReportGoesThroughThePagerIfThereIsOne) {
  Record({Workload("shares"), "0.1"});
  UseTerminal(80, "sed s/^/paged:/");
  EXPECT_THAT(Weft({"report"}).out, ContainsRegex("paged:[^\n]*big_leaf"));
  EXPECT_THAT(Weft({"report", "--no-pager"}).out, Not(HasSubstr("paged:")));
  UseTerminal(80, "no-such-pager");
  EXPECT_THAT(Weft({"report"}).out, HasSubstr("big_leaf"));
}

TEST_F(WeftTest, InstalledProgramWorksOnItsOwn) {
  Shell("cmake --install " WEFT_BINARY_DIR " --prefix installed");
  weft = scratch / "installed/bin/weft";
  if (geteuid() == 0 && Paranoia() <= 2) launch.uid = kOrdinaryUid;
  EXPECT_EQ(Weft({"--version"}).out, "weft " WEFT_VERSION "\n");
  Record({Workload("shares"), "0.1"});
  EXPECT_THAT(Weft({"report"}).out, HasSubstr("big_leaf"));
  for (const char* command : {"record", "report", "script", "info", "export", "list", "doctor"}) {
    EXPECT_THAT(Weft({"--help"}).out, HasSubstr(command));
    EXPECT_THAT(Weft({command, "--help"}).out, HasSubstr(std::string("Usage: weft ") + command));
  }
}

}  // namespace
}  // namespace weft::testing
