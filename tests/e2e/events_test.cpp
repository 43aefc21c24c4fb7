// Choosing events and rates, and the gaps that sampling leaves.
#include <sys/resource.h>
#include <sys/stat.h>

#include "e2e/weft_test.h"

namespace weft::testing {
namespace {

class SampledEvents : public AnyUserTest {};
FOR_BOTH_USERS(SampledEvents);

TEST_P(SampledEvents, DefaultIsCyclesWhereThereIsAPmuAndIsNamed) {
  const bool has_pmu = Row(WeftJson({"list", "events"})["events"], "cycles")["available"];
  const std::string expected = has_pmu ? "cycles" : "cpu-clock";
  const Outcome outcome = Weft({"record", "-g", "--", Workload("shares"), "0.2"});
  EXPECT_THAT(outcome.err, HasSubstr("sampling " + expected + " at 999 Hz"));
  const Json report = WeftJson({"report"});
  EXPECT_EQ(report["event"], expected);
  EXPECT_EQ(report["functions"][0]["name"], "big_leaf");
  if (!has_pmu) {
    ExpectOneMessage(Run(Recorder({"-e", "cycles", "true"})), 125, "no such counter", "cpu-clock");
    ExpectOneMessage(Run(Recorder({"-e", "r00c0", "true"})), 125, "no such counter", "cpu-clock");
  }
}

TEST_P(SampledEvents, FrequencyAndPeriodSetTheRate) {
  for (const Argv& rate : {Argv{"-F", "250"}, Argv{"-F250"}, Argv{"-c", "4000000"}}) {
    Record(rate + Argv{Workload("shares"), "0.4"});
    const Json report = WeftJson({"report"});
    EXPECT_NEAR(report["samples"].get<double>(), 100, 15);
    EXPECT_NEAR(report["weight"].get<double>(), 400e6, 60e6);
    EXPECT_EQ(Events().at(0)["fields"]["period"].get<int64_t>() % 4'000'000, 0);
  }
}

TEST_P(SampledEvents, FixedPeriodCountsPageFaultsExactly) {
  Record({"-e", "page-faults", "-c", "10", "--stack-size", "4K", Workload("places"), "faults"});
  const Json row = Row(WeftJson({"report"})["functions"], "in_faults");
  EXPECT_NEAR(row["self_samples"].get<double>(), 500, 3);
  EXPECT_EQ(row["self_weight"], row["self_samples"].get<int>() * 10);
}

TEST_P(SampledEvents, SeveralAreKeptApartAndTakeLibpfmNames) {
  Record({"-e", "cpu-clock,faults", "-e", "perf::PERF_COUNT_SW_TASK_CLOCK:u", "sh", "-c",
          Workload("places") + " faults; " + Workload("shares") + " 0.3"});
  const Json first = WeftJson({"report"});
  const Json faults = WeftJson({"report", "-e", "page-faults"});
  const Json task = WeftJson({"report", "-e", "perf::PERF_COUNT_SW_TASK_CLOCK:u"});
  EXPECT_EQ(first["event"], "cpu-clock");
  EXPECT_NEAR(Row(first["functions"], "big_leaf")["total_samples"].get<double>(), 180, 40);
  EXPECT_NEAR(Row(task["functions"], "big_leaf")["total_samples"].get<double>(), 180, 40);
  EXPECT_GT(faults["samples"], 0);
  EXPECT_LT(Row(faults["functions"], "big_leaf")["total_samples"], 3);
  EXPECT_EQ(
      Info()["counts"]["samples"],
      first["samples"].get<int>() + faults["samples"].get<int>() + task["samples"].get<int>());
  ExpectOneMessage(Weft({"report", "-e", "cycles"}), 1, "no samples of cycles", "page-faults");
}

TEST_P(SampledEvents, EveryOneListedAsAvailableCanBeRecorded) {
  const Json listed = WeftJson({"list", "events"});
  int tried = 0;
  for (const Json& event : listed["events"]) {
    if (event["origin"] == "libpfm4") continue;
    const Outcome outcome = Run(Recorder({"-e", event["name"], "true"}));
    EXPECT_EQ(outcome.status, event["available"] ? 0 : 125) << event << outcome.err;
    ++tried;
  }
  EXPECT_GT(tried, 10);
  EXPECT_THAT(Weft({"list", "events", "*clock"}).out, ::testing::StartsWith("cpu-clock "));
}

class Gaps : public AnyUserTest {};
FOR_BOTH_USERS(Gaps);

TEST_P(Gaps, LostSamplesAreAllCounted) {
  Child recorder =
      Start(Recorder({"--buffer-size", "128K", "sh", "-c",
                      "read x; " + Workload("shares") + " 0.5 >/dev/null; echo done"}));
  recorder.AwaitErr("sampling");
  recorder.Signal(SIGSTOP);
  recorder.Type("\n");
  recorder.AwaitOut("done");
  recorder.Signal(SIGCONT);
  const std::string summary = recorder.Finish().err;
  const Json doctor = WeftJson({"doctor"});
  for (const Json& check : doctor["checks"]) {
    if (check["feature"] == "exact losses" && !check["works"]) GTEST_SKIP() << "needs Linux 6.0";
  }
  EXPECT_THAT(summary, HasSubstr("--buffer-size"));
  EXPECT_NEAR(GapCount("lost_samples") + Info()["counts"]["samples"].get<double>(), 510, 60);
  EXPECT_THAT(Weft({"report"}).out, HasSubstr("lost_samples"));
}

TEST_P(Gaps, MappingsAreFoundAgainAfterTheirRecordsWereLost) {
  Child recorder = Start(Recorder(
      {"--buffer-size", "64K", "sh", "-c",
       "read x; " + Workload("shares") + " 0.1; exec " + Workload("spawner") + " headless"}));
  recorder.AwaitErr("sampling");
  recorder.Signal(SIGSTOP);
  recorder.Type("\n");
  recorder.AwaitOut("ready");
  recorder.Signal(SIGCONT);
  SleepMs(500);
  EXPECT_EQ(recorder.Finish().status, 0);
  EXPECT_GT(Folded().With(";burn_survivor;"), 20);
}

TEST_P(Gaps, LossDoesNotCostTheNamesOfALibraryDeletedSince) {
  const std::string plugin = Workload("alpha.so");
  Child recorder = Start(Recorder({"--buffer-size", "256K", Workload("spawner"), "pair", plugin}));
  recorder.AwaitOut("ready");
  recorder.Type("\n");
  ASSERT_TRUE(Eventually([&] { return Folded().With(";burn_alpha;") > 0; }));
  ASSERT_EQ(unlink(plugin.c_str()), 0);
  recorder.Signal(SIGSTOP);
  SleepMs(200);
  recorder.Signal(SIGCONT);
  SleepMs(600);
  EXPECT_EQ(recorder.Finish().status, 0);
  EXPECT_GT(GapCount("lost_samples"), 0);
  EXPECT_THAT(Info()["gaps"].dump(), Not(HasSubstr("alpha.so")));
}

TEST_P(Gaps, ThreadsTooBriefToBeSampledAreCounted) {
  Record({Workload("spawner"), "brief"});
  const size_t sampled = WeftJson({"report", "--by", "thread"})["rows"].size();
  EXPECT_GT(GapCount("brief_threads"), 150);
  EXPECT_EQ(GapCount("brief_threads") + sampled, 301);
}

TEST_F(OrdinaryUserTest, KernelTimeIsAGapOfTheRightSize) {
  for (const char* event : {"cpu-clock", "page-faults"}) {
    Record({"-e", event, Workload("places"), "kernel"});
    EXPECT_NEAR(GapCount("kernel_time"), 330, 70) << event;
    EXPECT_EQ(Folded().With("_[k]"), 0);
  }
  Record({Workload("shares"), "0.3"});
  EXPECT_LT(GapCount("kernel_time"), 60);
}

TEST_F(RootTest, SetuidProgramRunsAsUsualAndIsAGap) {
  const std::string program = Workload("shares");
  ASSERT_EQ(chown(program.c_str(), kOrdinaryUid, kOrdinaryUid), 0);
  ASSERT_EQ(chmod(program.c_str(), 04755), 0);
  for (const Argv& command : {Argv{program, "0.01"}, Argv{"sh", "-c", program + " 0.4; true"}}) {
    EXPECT_THAT(Record(command).out, HasSubstr("calls big_leaf 10"));
    if (Folded().With("big_leaf") > 0) GTEST_SKIP() << "setuid has no effect here";
    EXPECT_EQ(GapCount("unfollowed_tasks"), 1);
  }
}

TEST_F(OrdinaryUserTest, DefaultBufferShrinksToTheAllowanceButAGivenOneDoesNot) {
  launch.before_exec = [] {
    const rlimit little{64 << 10, 64 << 10};
    setrlimit(RLIMIT_MEMLOCK, &little);
  };
  Record({Workload("shares"), "0.2"});
  EXPECT_GT(Folded().With(";big_leaf;"), 30);
  ExpectOneMessage(Run(Recorder({"--buffer-size", "256M", "true"})), 125, "locked memory",
                   "--buffer-size");
}

TEST_F(OrdinaryUserTest, DoctorNamesWhatNeedsPrivilegeAndTheExactRemedy) {
  std::map<std::string, Json> checks;
  const Json doctor = WeftJson({"doctor"});
  for (const Json& check : doctor["checks"]) checks[check["feature"]] = check;
  EXPECT_EQ(checks["sampling"]["works"], true);
  EXPECT_EQ(checks["kernel frames"]["works"], false);
  EXPECT_EQ(checks["cgroups and all CPUs"]["works"], false);
  EXPECT_EQ(checks["uprobes"]["works"], false);
  EXPECT_THAT(checks["kernel probes"].value("remedy", ""), HasSubstr("root"));
  EXPECT_THAT(Weft({"doctor"}).out, HasSubstr("sudo sysctl kernel.perf_event_paranoid=1"));
  ExpectOneMessage(Run(Recorder({"-e", "context-switches", "true"})), 125, "kernel", "paranoid=1");
}

}  // namespace
}  // namespace weft::testing
