// What must not be tried on a shared machine: recording all of it, and changing its sysctls.
// scripts/test-guest runs these.
#include <fstream>

#include "base/files.h"
#include "e2e/weft_test.h"
#include "support/guest.h"
#include "support/this_cpu.h"

namespace weft::testing {
namespace {

// The guest may be emulated, so these ask that things be seen, and not how long they took.
class Guest : public RootTest {
 protected:
  void SetUp() override {
    if (!IsInGuest()) {
      GTEST_SKIP() << "needs a machine to itself; run scripts/test-guest";
    }
    RootTest::SetUp();
    // Or the kernel lowers the rate's limit by itself, when it finds interrupts slow.
    SetPerfSetting("cpu_time_max_percent", 99);
  }

  void TearDown() override {
    // The rate's limit goes first, as it cannot be set while cpu_time_max_percent is 0.
    for (const auto& [path, value] : former_settings_) Write(path, value);
  }

  // Sets kernel.perf_NAME until the test ends.
  void SetPerfSetting(const std::string& name, int64_t value) {
    const std::string path = "/proc/sys/kernel/perf_" + name;
    former_settings_.emplace(path, ReadNumberFile(path).value());
    Write(path, value);
  }

  void RecordEverythingDuring(const std::function<void()>& work, const Argv& options = {}) const {
    Child recorder = Start(Recorder(Argv{"--system-wide", "-F", "250"} + options));
    recorder.AwaitErr("sampling");
    work();
    recorder.Signal(SIGINT);
    const Outcome outcome = recorder.Finish();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }

  Json DoctorCheck(std::string_view feature) const {
    const Json doctor = WeftJson({"doctor"});
    for (const Json& check : doctor["checks"]) {
      if (check["feature"] == feature) return check;
    }
    ADD_FAILURE() << "no check of " << feature << " in " << doctor;
    return {};
  }

 private:
  static void Write(const std::string& path, int64_t value) {
    EXPECT_TRUE(std::ofstream(path) << value << std::flush) << path;
  }

  std::map<std::string, int64_t, std::greater<>> former_settings_;
};

TEST_F(Guest, SystemWideGivesWholeStacksOfOldAndNewProcesses) {
  Child old_process = Start({Workload("shares"), "600"});
  const std::string old_pid = std::to_string(old_process.pid());
  ASSERT_TRUE(Eventually([&] {
    return ReadFile("/proc/" + old_pid + "/maps").value_or("").find("/shares") != std::string::npos;
  }));
  std::string new_pid;
  RecordEverythingDuring([&] {
    Launch as_other_user = launch;
    as_other_user.uid = kOrdinaryUid;
    Child new_process({Workload("shares-nopie"), "1"}, as_other_user);
    new_pid = std::to_string(new_process.pid());
    EXPECT_EQ(new_process.Finish().status, 0);
  });
  old_process.Signal(SIGKILL);
  for (const auto& [name, pid] : {std::pair{"shares", old_pid}, {"shares-nopie", new_pid}}) {
    const Stacks stacks = Folded({"--pid", pid, "--function", "big_leaf"});
    EXPECT_GT(stacks.With(""), 30) << stacks;
    EXPECT_EQ(stacks.ShareWith(std::string(name) + ";_start;__libc_start_main"), 1) << stacks;
    EXPECT_EQ(stacks.ShareWith(";main;big_top;big_mid;big_leaf;"), 1) << stacks;
  }
}

TEST_F(Guest, SystemWidePutsKernelFramesOnTheUserStack) {
  RecordEverythingDuring([&] { EXPECT_EQ(Run({Workload("places"), "kernel"}).status, 0); });
  const Stacks stacks = Folded({"--function", "in_kernel"});
  EXPECT_EQ(stacks.ShareWith(";main;in_kernel;"), 1) << stacks;
  EXPECT_GT(stacks.With(";ksys_read_[k];vfs_read_[k];"), 10) << stacks;
  EXPECT_GT(stacks.With(kOnX86 ? ";do_syscall_64_[k];" : ";el0_svc_[k];"), 10) << stacks;
  EXPECT_EQ(GapCount("kernel_time"), 0);
}

TEST_F(Guest, OffCpuFollowsWakersToTheInterrupt) {
  RecordEverythingDuring([&] { EXPECT_EQ(Run({Workload("waits")}).status, 0); }, {"--off-cpu"});
  const Json wait = WeftJson({"report", "--function", "request"})["waits"][0];
  EXPECT_EQ(wait["syscall"], "read");
  ASSERT_EQ(wait["woken_by"].size(), 3) << wait;
  EXPECT_EQ(wait["woken_by"][1]["thread"], "origin");
  EXPECT_EQ(wait["woken_by"][2]["cause"], "interrupt");
}

TEST_F(Guest, SystemWideNamesFramesInKernelModules) {
  // The guest's root is on 9p, whose drivers are modules, and direct reads always reach them.
  RecordEverythingDuring(
      [&] { Shell("dd if=/bin/bash of=/dev/null iflag=direct bs=64 count=5000"); });
  const Json functions = WeftJson({"report", "--thread", "dd"})["functions"];
  for (const auto& [name, module] :
       {std::pair{"v9fs_direct_IO", "[9p]"}, {"p9_client_rpc", "[9pnet]"}}) {
    Json row = Row(functions, name);
    EXPECT_GT(row["total_samples"], 5) << name;
    EXPECT_EQ(row.value("module", ""), module);
    EXPECT_EQ(row["kernel"], true);
  }
  const Stacks stacks = Folded({"--thread", "dd"});
  EXPECT_GT(stacks.With(";v9fs_direct_IO_[k];p9_client_read_[k];"), 5) << stacks;
}

TEST_F(Guest, SystemWideShowsIdleTimeAsSwapper) {
  Record({"--system-wide", "-F", "250", "--duration", "1s"});
  const Stacks stacks = Folded({"--thread", "swapper*"});
  EXPECT_GT(stacks.With(";do_idle_[k];"), 30) << stacks;
  // It has no user stack to lose.
  EXPECT_EQ(stacks.With("[truncated]"), 0) << stacks;
}

TEST_F(Guest, SystemWideIsRefusedToAnOrdinaryUserUntilTheRemedyIsApplied) {
  launch.uid = kOrdinaryUid;
  const Argv arguments = {"--system-wide", "-F", "250", "--duration", "300ms"};
  const char* remedy = "sudo sysctl kernel.perf_event_paranoid=0";
  for (const int paranoia : {2, 1}) {
    SCOPED_TRACE(paranoia);
    SetPerfSetting("event_paranoid", paranoia);
    ExpectOneMessage(Run(Recorder(arguments)), 125, "--system-wide need privilege", remedy);
    EXPECT_THAT(scratch.List(), Not(Contains("weft.data")));
    Json check = DoctorCheck("cgroups and all CPUs");
    EXPECT_EQ(check["works"], false);
    EXPECT_THAT(check.value("remedy", ""), HasSubstr(remedy));
  }
  SetPerfSetting("event_paranoid", 0);
  EXPECT_EQ(DoctorCheck("cgroups and all CPUs")["works"], true);
  Record(arguments);
  EXPECT_GT(Info()["counts"]["samples"], 0);
}

TEST_F(Guest, DebiansDefaultParanoiaIsOneMessageWhoseRemedyWorks) {
  launch.uid = kOrdinaryUid;
  const char* cause = "kernel.perf_event_paranoid is 3";
  const char* remedy = "sudo sysctl kernel.perf_event_paranoid=2";
  SetPerfSetting("event_paranoid", 3);
  ExpectOneMessage(Weft({"record", "touch", "ran"}), 125, cause, remedy);
  EXPECT_THAT(scratch.List(), ::testing::ElementsAre("bin"));
  Json check = DoctorCheck("sampling");
  EXPECT_EQ(check["works"], false);
  EXPECT_THAT(check.value("detail", ""), HasSubstr(cause));
  EXPECT_THAT(check.value("remedy", ""), HasSubstr(remedy));

  SetPerfSetting("event_paranoid", 2);
  EXPECT_EQ(DoctorCheck("sampling")["works"], true);
  Record({Workload("shares"), "0.3"});
  EXPECT_GT(Folded().With(";main;big_top;big_mid;big_leaf;"), 10);
}

TEST_F(Guest, ThrottlingIsAGap) {
  const Argv arguments = {"-c", "1000000", Workload("shares"), "0.5"};
  SetPerfSetting("event_max_sample_rate", 100'000);
  Record(arguments);
  EXPECT_EQ(GapCount("throttled"), 0);

  SetPerfSetting("event_max_sample_rate", 250);
  EXPECT_THAT(Record(arguments).err, HasSubstr("raise -c"));
  EXPECT_GT(GapCount("throttled"), 10);
  EXPECT_GT(Folded().With(";main;big_top;big_mid;big_leaf;"), 10);
}

}  // namespace
}  // namespace weft::testing
