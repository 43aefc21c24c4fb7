// Probes in the kernel, which the build machines lack. scripts/test-guest --debug-kernel runs
// these.
#include <csignal>

#include "e2e/probe_test.h"
#include "support/guest.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;

class GuestKernelProbes : public WithProbes<RootTraceTest> {
 protected:
  void SetUp() override {
    if (!IsInGuest()) GTEST_SKIP() << "needs kprobes; run scripts/test-guest";
    RootTraceTest::SetUp();
    launch.before_exec = nullptr;
    scratch.Write("input", std::string(1000, 'x'));
  }

  std::string Definitions() const {
    return Run({"unshare", "--mount", "sh", "-c",
                "mount -t tracefs none /sys/kernel/tracing; cat /sys/kernel/tracing/kprobe_events"})
        .out;
  }

  const Argv reader = {"--", "dd", "if=input", "of=/dev/null", "bs=777", "count=2", "status=none"};
};

TEST_F(GuestKernelProbes, RegistersServeWithNoImage) {
  const Lines hits = Probe({"vfs_read@kernel count=$arg3 if $arg3 == 777",
                            "vfs_read%return@kernel $retval if $retval == 223"},
                           Argv{"--probe-stacks"} + reader);
  EXPECT_THAT(hits, ElementsAre("count=777", "count=777", "$retval=223"));
  EXPECT_THAT(Weft({"script"}).out, ::testing::ContainsRegex("    vfs_read .*\n    ksys_read "));
  EXPECT_EQ(Definitions(), "");
  EXPECT_THAT(Weft({"doctor"}).out, ::testing::ContainsRegex("yes +kernel probes"));
  ExpectRefused(Argv{"--probe", "vfs_read@kernel count"} + reader, "'count' is unknown",
                "--vmlinux");
  ExpectRefused(Argv{"--probe", "vfs_raed@kernel"} + reader, "did you mean vfs_read",
                "/proc/kallsyms");
}

TEST_F(GuestKernelProbes, VariablesAndLinesComeFromTheImage) {
  const char* image = getenv("WEFT_TEST_VMLINUX");
  if (image == nullptr) GTEST_SKIP() << "needs the kernel's debug package; add --debug-kernel";
  const Json body = WeftJson({"list", "lines", "vfs_read@kernel", "-x", image})["functions"][0];
  const Lines hits = Probe(
      {"vfs_read@kernel count name=file->f_path.dentry->d_name.name:string *pos "
       "none=file->f_ep->first if count == 777",
       fmt::format("read_write.c:{}@kernel count release=init_uts_ns.name.sysname if count == 777",
                   body["lines"][1]["line"].get<int>()),
       "vfs_read%return@kernel $retval if $retval == 223"},
      Argv{"--vmlinux", image} + reader);
  EXPECT_THAT(hits, ::testing::UnorderedElementsAre(R"(count=777 name="input" *pos=0 none=null)",
                                                    R"(count=777 release="Linux")",
                                                    R"(count=777 name="input" *pos=777 none=null)",
                                                    R"(count=777 release="Linux")", "$retval=223"));
  EXPECT_EQ(Definitions(), "");
}

TEST_F(GuestKernelProbes, AFailureInEitherHalfLeavesNothing) {
  ExpectRefused({"--probe", "vfs_read@kernel", "--probe", "main typo", Workload("probed_shop")},
                "'typo' is unknown", "typo?");
  EXPECT_EQ(Definitions(), "");
  // The kernel allows no probe in its own handler of breakpoints.
  EXPECT_EQ(
      Run(Tracer(Argv{"--probe", "vfs_read@kernel", "--probe", "do_int3@kernel"} + reader)).status,
      125);
  EXPECT_EQ(Definitions(), "");
}

TEST_F(GuestKernelProbes, TheNextRunSweepsUpAfterAKilledOne) {
  Child recorder = Start(Tracer({"--probe", "vfs_write@kernel", "-a"}));
  recorder.AwaitErr("Ctrl-C stops");
  recorder.Signal(SIGKILL);
  recorder.AwaitExit();
  EXPECT_THAT(Definitions(), HasSubstr("vfs_write"));
  Trace({"--calls", "true"});
  EXPECT_EQ(Definitions(), "");
}

TEST_F(ProbeTest, AKernelProbeNeedsPrivilege) {
  if (geteuid() == 0) launch.uid = kOrdinaryUid;
  ExpectRefused({"--probe", "vfs_read@kernel", "true"}, "kernel", "root");
}

}  // namespace
}  // namespace weft::testing
