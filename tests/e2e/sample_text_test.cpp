// perf script's text of samples through each reader, and weft import.
#include <sys/stat.h>

#include <filesystem>
#include <regex>

#include "base/files.h"
#include "base/text.h"
#include "e2e/weft_test.h"

namespace weft::testing {
namespace {

constexpr std::string_view kSamplesAndCalls = R"(
srv 7/8 [001] 20.000000100: 1 branches:u: call 4004 main+0x4 (/srv) => 5000 serve+0x0 (/srv)
srv 7/8 [001] 20.000000200: 900 cycles:
	5004 inner+0x4
  s.h:3 (inlined)
	5004 serve+0x4 (/srv)
  s.c:9
	5004 same_address+0x4 (/srv)
no such line
srv 7/8 [001] 20.000000800: 1 branches:u: return 5008 serve+0x8 (/srv) => 4009 main+0x9 (/srv)
 instruction trace error type 1 time 20.000000900 cpu -1 pid 7 tid 8 ip 0 code 8: Lost trace data
)";

class OtherToolsTest : public WeftTest {
 protected:
  void SetUp() override { InstallWeft(); }

  Outcome Bash(const std::string& script) const { return Run({"/bin/bash", "-c", script, weft}); }

  // Without what tells of the file itself.
  std::vector<std::string> Readings(const std::string& path) const {
    std::vector<std::string> readings;
    for (const std::string& reader : readers) {
      const Outcome outcome = Bash(fmt::format("exec $0 {} -i - < '{}'", reader, path));
      const size_t start = outcome.out.starts_with("File") ? outcome.out.find('\n') : 0;
      readings.push_back(fmt::format("{}: {}\n{}{}", reader, outcome.status,
                                     outcome.out.substr(start), outcome.err));
    }
    return readings;
  }

  void ExpectImportReadsAs(const std::vector<std::string>& expected) const {
    const std::vector<std::string> readings = Readings("weft.data");
    for (size_t i = 0; i < expected.size(); ++i) {
      // A diff of megabytes would take gtest minutes.
      const size_t same = std::ranges::mismatch(readings[i], expected[i]).in1 - readings[i].begin();
      const size_t from = same - std::min<size_t>(same, 200);
      EXPECT_EQ(readings[i].substr(from, 400), expected[i].substr(from, 400)) << readers[i];
    }
  }

  Argv readers = {"script",
                  "replay",
                  "info --json",
                  "report --tree",
                  "info",
                  "report --json --by thread",
                  "export --format folded"};
};

using Importing = OtherToolsTest;

TEST_F(Importing, ResultReadsAsItsSourceAndIsPrivate) {
  scratch.Write("text", kSamplesAndCalls);
  const Outcome outcome = Bash("cat text | $0 import -");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("wrote weft.data: 1 call and 1 sample"));
  EXPECT_THAT(outcome.err, HasSubstr("no such line"));
  EXPECT_THAT(Weft({"script"}).out, HasSubstr("inner (inlined) s.h:3"));
  EXPECT_THAT(Weft({"info"}).out, HasSubstr("format version 1, complete"));
  ExpectImportReadsAs(Readings("text"));
  struct stat file{};
  ASSERT_EQ(stat((scratch / "weft.data").c_str(), &file), 0);
  EXPECT_EQ(file.st_mode & 0777, 0600);

  const std::string first = scratch.Read("weft.data");
  EXPECT_EQ(Bash("head -2 text | $0 import -q -").err, "");
  EXPECT_EQ(scratch.Read("weft.data.old"), first);
}

TEST_F(Importing, FailureLosesNothing) {
  scratch.Write("text", kSamplesAndCalls);
  ASSERT_EQ(Bash("$0 import text; cp text weft.data.old; ln -s text link; echo hi > hi").status, 0);
  const std::string before = Bash("ls -A; md5sum *").out;
  const std::vector<std::tuple<std::string, int, std::string, std::string>> cases = {
      {"$0 import", 2, "nothing to import", "perf.data"},
      {"$0 import text -o -", 2, "needs a file", "-o"},
      {"$0 import text -o text", 1, "would replace the input", "-o"},
      {"$0 import text -o link", 1, "would replace the input", "-o"},
      {"$0 import - -o text < text", 1, "would replace the input", "-o"},
      {"$0 import weft.data.old", 1, "would replace the input", "-o"},
      {"$0 import weft.data -o copy", 1, "a weft recording already", "copy"},
      {"$0 import hi", 1, "not a weft recording", "perf script"},
      {"$0 import missing", 1, "does not exist", "name"},
      {"$0 import text -o no/where", 1, "cannot write no/where", "-o"},
      {"prlimit --fsize=100 $0 import text", 1, "cannot write weft.data", "-o"},
  };
  for (const auto& [script, status, cause, remedy] : cases) {
    SCOPED_TRACE(script);
    ExpectOneMessage(Bash(script), status, cause, remedy);
    EXPECT_EQ(Bash("ls -A; md5sum *").out, before);
  }
}

class TextOfFreshRecording : public OtherToolsTest {
 protected:
  void Record(const std::string& options) {
    std::filesystem::create_directory(scratch / "my dir (x)");
    std::filesystem::rename(Workload("shares"), scratch / "my dir (x)/a: 1");
    const Outcome outcome = Bash("perf record -o perf.data -N -q -e cpu-clock:u -c 1000000 " +
                                 options + " -- 'my dir (x)/a: 1' 0.1");
    if (outcome.status != 0) GTEST_SKIP() << "needs a perf that can record: " << outcome.err;
  }

  void ExpectCountsOfPerfReport(const Argv& script_options) const {
    const std::string report =
        Bash(
            "perf report -i perf.data -q --stdio --no-children --no-inline -g none "
            "-F sample,sym | grep _leaf")
            .out;
    for (const std::string& options : script_options) {
      SCOPED_TRACE(options);
      ASSERT_EQ(Bash("perf script -i perf.data " + options + " > weft.data").status, 0);
      const Json functions = WeftJson({"report", "--no-inline"})["functions"];
      int compared = 0;
      for (std::string_view rest = report; !Trim(rest).empty(); ++compared) {
        const std::optional<int> samples = ParseInteger<int>(TakeWord(rest));
        TakeWord(rest);
        EXPECT_EQ(Row(functions, TakeWord(rest))["self_samples"], samples.value_or(-1)) << report;
      }
      EXPECT_EQ(compared, 3) << report;
      EXPECT_EQ(GapCount("unread_lines"), 0) << Weft({"info"}).out;
    }
  }
};

TEST_F(TextOfFreshRecording, SingleLinesAgreeWithPerfReport) {
  Record("--sample-cpu");
  if (IsSkipped()) return;
  ExpectCountsOfPerfReport({"", "-F ip,sym", "-F comm,tid,ip,sym,dso", "-F -time", "-F -event",
                            "-F +pid,+misc,+insn,+flags --ns --header -I",
                            "--show-mmap-events --show-task-events"});
}

TEST_F(TextOfFreshRecording, CallChainsAgreeWithPerfReportAndOutliveTheBinary) {
  Record("--call-graph dwarf");
  if (IsSkipped()) return;
  ExpectCountsOfPerfReport(
      {"--no-inline -F ip,sym", "--no-inline -F tid,ip,sym,dso", "--no-inline"});
  EXPECT_NEAR(Folded().ShareWith("a:_1;_start;"), 1, 0.1);
  EXPECT_NEAR(Folded().ShareWith(";main;big_top;big_mid;big_leaf;"), 0.6, 0.15);
  std::filesystem::rename(scratch / "weft.data", scratch / "text");
  const std::vector<std::string> expected = Readings("text");
  ASSERT_EQ(Bash("$0 import text && rm -r text my*").status, 0);
  ExpectImportReadsAs(expected);
}

// Real profiles, which are not ours to keep in the repository.
class PublicSamples : public OtherToolsTest {
 protected:
  void SetUp() override {
    OtherToolsTest::SetUp();
    const std::optional<std::string> answers = ReadFile(data + "expected.json");
    if (!answers) GTEST_SKIP() << "the public profiles are not in " << data;
    expected = Json::parse(*answers);
  }

  const std::string data = PublicDataDirectory();
  Json expected;
};

TEST_F(PublicSamples, EveryTextGivesItsCount) {
  const std::vector<std::string> names = ListDirectory(data + "sample-text");
  ASSERT_FALSE(names.empty());
  for (const std::string& name : names) {
    SCOPED_TRACE(name);
    scratch.Write("weft.data", ReadFile(data + "sample-text/" + name).value());
    EXPECT_EQ(Info()["counts"]["samples"], expected["sample-text/" + name]["samples"]);
    EXPECT_EQ(GapCount("unread_lines"), 0);
  }
}

TEST_F(PublicSamples, EveryFileReadsTheSameOnceImported) {
  ASSERT_FALSE(expected.empty());
  readers.resize(4);  // which between them show all that a file holds
  for (const auto& [name, answers] : expected.items()) {
    SCOPED_TRACE(name);
    const Outcome outcome = Weft({"import", data + name});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    if (outcome.status == 0) ExpectImportReadsAs(Readings(data + name));
  }
}

// FlameGraph drops parameters, quotes, and the L of a Java class.
std::string AsFlameGraphTidies(std::string name, bool is_java) {
  static const std::regex parameters(R"(\((?!anonymous namespace\)).*)");
  const bool is_kernel = name.ends_with("_[k]");
  if (is_kernel) name.resize(name.size() - 4);
  if (name.find('(') != std::string::npos) name = std::regex_replace(name, parameters, "");
  std::erase_if(name, [](char c) { return c == '"' || c == '\''; });
  if (is_java && name.starts_with('L') && name.find('/') != std::string::npos) name.erase(0, 1);
  return name + (is_kernel ? "_[k]" : "");
}

std::string AsItIs(std::string name, bool /*is_java*/) { return name; }

std::map<std::string, uint64_t> RenamedStacks(std::string_view folded,
                                              std::string (*rename)(std::string, bool)) {
  std::map<std::string, uint64_t> stacks;
  for (const std::string_view line : Split(Trim(folded), '\n')) {
    const size_t space = line.rfind(' ');
    std::string stack;
    for (const std::string_view name : Split(line.substr(0, space), ';')) {
      stack += rename(std::string(name), line.starts_with("java")) + ";";
    }
    stacks[stack] += ParseInteger<uint64_t>(line.substr(space + 1)).value();
  }
  return stacks;
}

TEST_F(PublicSamples, FoldedStacksAgreeWithFlameGraphs) {
  const std::vector<std::string> names = ListDirectory(data + "folded");
  ASSERT_FALSE(names.empty());
  for (const std::string& name : names) {
    SCOPED_TRACE(name);
    const std::string stem = name.substr(0, name.rfind('.'));
    const std::string text = ReadFile(data + "sample-text/" + stem + ".txt").value();
    // It misses a last sample that no blank line follows.
    scratch.Write("weft.data", text.substr(0, text.rfind("\n\n")));
    EXPECT_EQ(
        RenamedStacks(Weft({"export", "--format", "folded", "--weights"}).out, AsFlameGraphTidies),
        RenamedStacks(ReadFile(data + "folded/" + name).value(), AsItIs));
  }
}

}  // namespace
}  // namespace weft::testing
