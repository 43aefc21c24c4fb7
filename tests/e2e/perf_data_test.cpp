// perf.data through each reader: fresh recordings beside perf report, and public files.
#include <csignal>
#include <filesystem>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "e2e/weft_test.h"
#include "support/guest.h"

namespace weft::testing {
namespace {

class PerfRecordings : public AnyUserTest {
 protected:
  void SetUp() override {
    AnyUserTest::SetUp();
    if (IsSkipped()) return;
    launch.environment.push_back("HOME=" + scratch.path());  // for perf's cache
    if (Run({"perf", "version"}).status != 0) GTEST_SKIP() << "needs perf";
  }

  // Newer kernels refuse an ordinary user's event that so much as asks for kernel frames.
  std::string Recording() const {
    return fmt::format("perf record -q --no-bpf-event -F 999{}",
                       SamplesKernel() ? "" : " --all-user --user-callchains");
  }

  // Into weft.data, which the fixture's commands read: content tells the formats apart.
  void PerfRecord(const std::string& options, const std::string& command) {
    std::filesystem::remove_all(scratch / "weft.data");
    const std::string output = options.ends_with("-o -") ? "> weft.data" : "-o weft.data";
    const Outcome outcome =
        Run({"sh", "-c", fmt::format("{} {} {} -- {}", Recording(), options, output, command)});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }

  // The samples in each of that module's functions.
  std::map<std::string, int> SelfSamplesByPerf(const std::string& module) {
    const Outcome perf = Run({"sh", "-c",
                              "perf report -f --stdio --no-children --no-inline -g none -t , "
                              "-F sample,dso,sym -i weft.data"});
    EXPECT_EQ(perf.status, 0) << perf.err;
    std::map<std::string, int> samples;
    int events = 0;
    for (const std::string_view line : Split(perf.out, '\n')) {
      if (line.starts_with("# Samples: ")) ++events;
      const std::vector<std::string_view> cells = Split(line, ',');
      if (events != 1 || cells.size() != 3 || Trim(cells[1]) != module) continue;
      samples[std::string(Trim(cells[2]).substr(4))] += ParseInteger<int>(Trim(cells[0])).value();
    }
    return samples;
  }

  std::map<std::string, int> SelfSamples(const std::string& module) {
    std::map<std::string, int> samples;
    const Json report = WeftJson({"report", "--no-inline"});
    for (const Json& row : report["functions"]) {
      if (BaseName(row["module"].get<std::string>()) != module || row["self_samples"] == 0)
        continue;
      samples[row["name"]] += row["self_samples"].get<int>();
    }
    return samples;
  }

  bool NamesBigLeaf() { return SelfSamples("app").contains("big_leaf"); }
};

TEST_P(PerfRecordings, AgreeWithPerfReport) {
  struct Case {
    std::string options;
    std::string workload;
    bool has_callers = true;
  };
  const std::vector<Case> cases = {
      {"-e cpu-clock -g", "shares-frame-pointers", /*leaves have no frame*/ false},
      {"-e cpu-clock --call-graph dwarf", "shares"},
      {"-e cpu-clock --call-graph dwarf -z", "shares-nopie"},
      {"-e cpu-clock,task-clock,page-faults --call-graph dwarf --buildid-mmap -o -", "shares"}};
  for (const auto& [options, workload, has_callers] : cases) {
    SCOPED_TRACE(options);
    PerfRecord(options, fmt::format("sh -c '{0} 0.1 & {0} 0.1; wait'", Workload(workload)));
    std::map<std::string, int> ours = SelfSamples(workload);
    std::map<std::string, int> theirs = SelfSamplesByPerf(workload);
    EXPECT_GT(ours["big_leaf"], 50);
    for (const char* leaf : {"big_leaf", "medium_leaf", "small_leaf"}) {
      EXPECT_EQ(ours[leaf], theirs[leaf]) << leaf;
    }
    const Stacks stacks = Folded();
    EXPECT_GE(stacks.With(has_callers ? ";main;big_top;big_mid;big_leaf;" : ";main;big_top;"),
              ours["big_leaf"]);
    EXPECT_EQ(stacks.With(workload + ";[truncated];main"), 0);
    EXPECT_EQ(GapCount("guessed_names"), 0);
  }
}

TEST_P(PerfRecordings, ThreadsAndKernelFramesAreThoseThatPerfFinds) {
  // An emulator takes longer than 20 us over each interrupt, and would do nothing else.
  const int period_ns = IsInGuest() ? 500'000 : 20'000;
  PerfRecord(fmt::format("-e cpu-clock/period={}/ -k monotonic -g", period_ns),
             Workload("threads"));
  const Outcome perf = Run({"perf", "script", "-f", "-G", "-F", "tid,ip,sym", "-i", "weft.data"});
  std::multiset<int> theirs;
  std::set<std::string> symbols;
  for (std::string_view line : Split(Trim(perf.out), '\n')) {
    theirs.insert(ParseInteger<int>(TakeWord(line)).value());
    if (TakeWord(line).starts_with("ffff")) symbols.emplace(Trim(line));
  }
  std::multiset<int> ours;
  for (const Json& event : Events()) ours.insert(event["tid"].get<int>());
  // A thread that has nearly ended has no id.
  theirs.erase(-1);
  ours.erase(0);
  EXPECT_EQ(ours, theirs);
  EXPECT_GT(ours.size(), 5);
  EXPECT_TRUE(Info().contains("start_wall_clock"));
  if (!SamplesKernel()) return;
  const std::map<std::string, int> kernel = SelfSamples("[kernel]");
  const auto agreed = std::ranges::count_if(
      kernel, [&](const auto& function) { return symbols.contains(function.first); });
  EXPECT_GT(agreed, kernel.size() * 3 / 4);  // some addresses have several names
}

TEST_P(PerfRecordings, NamesComeOnlyFromTheFileThatRan) {
  const std::string put_other = fmt::format("rm app; cp {} app", Workload("shares-nopie"));
  const std::string put_first = fmt::format("rm -f app; cp {} app", Workload("shares"));
  Shell(put_first);
  PerfRecord("-e cpu-clock:u", "./app 0.05");
  EXPECT_EQ(WeftJson({"report", "-e", "cpu-clock"})["event"], "cpu-clock:u");
  Shell(put_other);
  EXPECT_TRUE(NamesBigLeaf());  // from perf's cache
  Shell("rm -r .debug");
  EXPECT_FALSE(NamesBigLeaf());
  EXPECT_THAT(Weft({"info"}).out, HasSubstr("app with no name: the file there is another build"));

  Shell(put_first);
  PerfRecord("-e cpu-clock --no-buildid", "./app 0.05");
  EXPECT_TRUE(NamesBigLeaf());
  Shell("cp bin/shares-nopie app");  // in place, so with the same inode
  EXPECT_FALSE(NamesBigLeaf());
  Shell("cp bin/shares-nopie new; touch -d yesterday new; mv new app");
  EXPECT_FALSE(NamesBigLeaf());
  EXPECT_GT(GapCount("missing_symbols"), 0);
}

TEST_P(PerfRecordings, AKilledPerfLeavesItsSamples) {
  Child perf = Start({"sh", "-c",
                      fmt::format("exec {} -e cpu-clock --call-graph dwarf -o weft.data -- {} 3",
                                  Recording(), Workload("shares"))});
  ASSERT_TRUE(
      Eventually([&] { return FileSize(OpenRegularFile(scratch / "weft.data").get()) > 1e6; }));
  perf.SignalGroup(SIGKILL);
  perf.Finish();
  EXPECT_EQ(Info()["complete"], false);
  EXPECT_GT(Folded().With(";main;big_top;big_mid;big_leaf;"), 10);
}

FOR_BOTH_USERS(PerfRecordings);

class PublicPerfData : public WeftTest {
 protected:
  void SetUp() override {
    InstallWeft();
    const std::optional<std::string> text = ReadFile(data + "expected.json");
    if (!text) GTEST_SKIP() << "needs the public files in " << data;
    expected = Json::parse(*text);
  }

  void ExpectSamples(const std::string& path, const Json& samples) const {
    const Json info = WeftJson({"info", "-i", path});
    EXPECT_EQ(info["counts"]["samples"], samples);
    EXPECT_EQ(info["complete"], true);
    EXPECT_EQ(Events({"-i", path}).size(), samples);
    const Outcome piped = Run({"sh", "-c", R"(cat "$1" | "$0" info --json -i -)", weft, path});
    EXPECT_EQ(Json::parse(piped.out)["counts"], info["counts"]);
    EXPECT_EQ(Folded({"-i", path}).With(""), info["events"][0]["count"]);
    // They are of other machines, whose files have the same paths as this one's.
    const Json report = WeftJson({"report", "-i", path});
    EXPECT_FALSE(report["functions"].empty());
    for (const Json& row : report["functions"]) {
      EXPECT_THAT(row["name"].get<std::string>(), ::testing::AnyOf("[unknown]", "[truncated]"));
    }
  }

  const std::string data = PublicDataDirectory();
  Json expected;
};

TEST_F(PublicPerfData, EveryFileGivesItsSamplesToEveryReader) {
  int files = 0;
  for (const auto& [name, answers] : expected.items()) {
    if (!name.starts_with("perf-data/")) continue;
    SCOPED_TRACE(name);
    ++files;
    ExpectSamples(data + name, answers["samples"]);
  }
  EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace weft::testing
