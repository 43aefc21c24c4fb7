// Tracing under Yama, whose sysctl must not be changed on a shared machine. scripts/test-guest runs
// these.
#include <fstream>

#include "base/files.h"
#include "e2e/attach_fixture.h"
#include "support/guest.h"

namespace weft::testing {
namespace {

class GuestYama : public RootTraceTest {
 protected:
  void SetUp() override {
    if (!IsInGuest()) {
      GTEST_SKIP() << "needs a machine to itself; run scripts/test-guest";
    }
    RootTraceTest::SetUp();
    launch.uid = kOrdinaryUid;
    former_scope_ = ReadNumberFile(kScopePath);
    SetScope(1);
  }

  void TearDown() override {
    if (former_scope_) SetScope(*former_scope_);
  }

  static void SetScope(int64_t scope) {
    ASSERT_TRUE(std::ofstream(kScopePath) << scope << std::flush);
  }

 private:
  static constexpr const char* kScopePath = "/proc/sys/kernel/yama/ptrace_scope";
  std::optional<int64_t> former_scope_;
};

TEST_F(GuestYama, ALaunchedCommandIsFollowed) {
  ExpectStatedCalls(Trace({"--calls", Workload("forkexec")}).out);
  EXPECT_EQ(GapCount("unfollowed_tasks"), 0);
}

TEST_F(GuestYama, ADaemonIsFollowedThroughExecAndDlopen) {
  ExpectStatedCalls(Trace({"--calls", Workload("daemonize")}).out);
  ExpectStatedCalls(Trace({"--calls", "--calls=*@plugin-alpha.so", Workload("confined"), "orphan",
                           Workload("plugin-alpha.so"), Workload("recursion")})
                        .out);
  EXPECT_EQ(GapCount("unfollowed_tasks"), 0);
}

TEST_F(GuestYama, ExecIsFollowedThoughTheRecorderIsNoAncestor) {
  for (const char* name : {"forkexec", "daemonize"}) {
    ExpectStatedCalls(Trace({"--calls", "--exec", Workload(name)}).out);
    EXPECT_EQ(GapCount("unfollowed_tasks"), 0);
  }
}

TEST_F(GuestYama, AProcessThatCannotBeSeizedRunsOnWithAGap) {
  // Its filter keeps it from naming weft as its tracer.
  EXPECT_THAT(Trace({"--calls", Workload("confined"), "orphan-exec", Workload("recursion")}).out,
              HasSubstr("calls recurse_down 50000"));
  EXPECT_EQ(Calls()["recurse_down"], 0);
  EXPECT_THAT(GapText("unfollowed_tasks"), HasSubstr("record as root"));
}

TEST_F(GuestYama, AttachingIsOneMessageWhoseRemedyWorks) {
  Obeying target({Workload("obedient")}, launch);
  const Argv attach = {"--calls", "--duration", "10ms", "-p", std::to_string(target.pid())};
  const std::string maps = ProcFile(target.pid(), "maps");
  ExpectOneMessage(Run(Tracer(attach)), 125, "ptrace_scope is 1", "set that sysctl to 0");
  EXPECT_EQ(ProcFile(target.pid(), "maps"), maps);
  SetScope(0);
  Trace(attach);
  EXPECT_EQ(target.child().Finish().status, 4);
}

TEST_F(GuestYama, ScopeTwoIsOneMessageWhoseRemedyWorks) {
  SetScope(2);
  ExpectOneMessage(Run(Tracer({"--calls", "touch", "ran"})), 125, "ptrace_scope is 2", "as root");
  EXPECT_THAT(scratch.List(), ::testing::ElementsAre("bin"));
  launch.uid.reset();
  ExpectStatedCalls(Trace({"--calls", Workload("recursion")}).out);
}

}  // namespace
}  // namespace weft::testing
