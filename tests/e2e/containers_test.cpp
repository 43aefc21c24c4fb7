// Targets in other namespaces and roots, and weft itself in a container.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "e2e/attach_fixture.h"

namespace weft::testing {
namespace {

// As systemd's SystemCallFilter does.
void KillForSystemCall(int number) {
  std::array<sock_filter, 4> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(number), 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

// The image has stripped programs in /app, their debug files, and a libc of another build id than
// the host's.
class Containers : public SamplingAttachTest {
 protected:
  void SetUp() override {
    SamplingAttachTest::SetUp();
    if (IsSkipped()) return;
    if (Run(OnHostFiles({}) + Argv{"true"}).status != 0) {
      GTEST_SKIP() << "needs bubblewrap, and user namespaces";
    }
    scratch.Write("install", R"sh(
      mkdir -p image/app image/proc image/usr/lib/debug
      for file in $(ldd "$1" | grep -o '/[^ ]*'); do cp -Ln --parents "$file" image; done
      program=image/app/$(basename "$1")
      id=$(readelf -n "$1" | sed -n 's/.*Build ID: \(..\)/\1\//p')
      mkdir -p "image/usr/lib/debug/.build-id/${id%/*}"
      objcopy --only-keep-debug "$1" "image/usr/lib/debug/.build-id/$id.debug"
      strip -o "$program" "$1"
      libc=$(find image -name libc.so.6)
      at=$(readelf -SW "$libc" | sed -n 's/.*build-id *NOTE *[^ ]* \([^ ]*\).*/\1/p')
      printf "container's own libc" | dd of="$libc" bs=1 seek=$((0x$at + 16)) conv=notrunc
      chmod -R a+rX image)sh");
  }

  void Install(const std::string& workload) { Shell("sh -e install " + BuiltWorkload(workload)); }

  // Each directory is a mount of its own, which goes as the container ends.
  Argv Pivoted() const {
    Argv command = {"bwrap", "--unshare-all", "--die-with-parent"};
    for (const std::string& name : ListDirectory(scratch / "image")) {
      command = command + Argv{"--ro-bind", scratch / ("image/" + name), "/" + name};
    }
    return command + Argv{"--proc", "/proc"};
  }

  std::vector<Argv> EachKind() const {
    return {Pivoted(),
            {"unshare", "-r", "--root=image"},
            {"unshare", "-rmpf", "--kill-child", "--root=image"}};
  }

  Argv OnHostFiles(const Argv& options) const {
    return Argv{"bwrap", "--unshare-all", "--ro-bind", "/",     "/",
                "--dev", "/dev",          "--proc",    "/proc", "--die-with-parent"} +
           options + Argv{"--bind", scratch.path(), scratch.path(), "--chdir", scratch.path()};
  }

  // The last of a line of only children.
  static int Innermost(int pid) {
    while (true) {
      const std::string children = ProcFile(pid, fmt::format("task/{}/children", pid));
      const std::optional<int> child = ParseInteger<int>(Trim(children));
      if (!child) return pid;
      pid = *child;
    }
  }

  static void Tell(Child& program, std::string_view tag, std::string_view command) {
    program.Type(fmt::format("{} {}\n", tag, command));
    program.AwaitOut(fmt::format("{} done ", tag));
  }

  std::map<std::string, int> CountEvents(int pid) const {
    std::map<std::string, int> counts;
    for (const Json& event : Events()) {
      const std::string type = event["type"];
      if (event["pid"] != pid || event["tid"] != pid) continue;
      ++counts[type == "probe" ? type : type + " " + event.value("name", "")];
    }
    return counts;
  }

  void ExpectOwnLibc() const {
    EXPECT_THAT(Info()["modules"].dump(), HasSubstr(Hex("container's own libc")));
    EXPECT_THAT(GapText("missing_symbols"), Not(HasSubstr("with no name")));
  }

  static void ExpectEveryKindOfEvent(std::map<std::string, int> counts) {
    EXPECT_EQ(counts["enter alpha"], 5);
    EXPECT_EQ(counts["marker shop:order"], 5);
    EXPECT_EQ(counts["probe"], 1);
    EXPECT_GE(counts["enter fflush"], 1);
  }

  Json Check(const Argv& container, std::string_view feature) const {
    const Json report = Json::parse(Run(container + Argv{weft, "doctor", "--json"}).out);
    for (const Json& check : report["checks"]) {
      if (check["feature"] == feature) return check;
    }
    return Json::object();
  }

  const Argv every_source = {"--calls=alpha", "--libcalls", "--markers", "--probe", "work count"};
};
FOR_BOTH_USERS(Containers);

TEST_P(Containers, ALaunchedOneIsSampledWithItsOwnFiles) {
  Install("shares");
  for (const Argv& container : EachKind()) {
    SCOPED_TRACE(ShellWords(container));
    Record(container + Argv{"/app/shares", "0.15"});
    const Stacks stacks = Folded();
    EXPECT_GT(stacks.With(";__libc_start_main;"), 100) << stacks;
    EXPECT_GT(stacks.With(";main;big_top;big_mid;big_leaf;"), 40) << stacks;
    EXPECT_THAT(Weft({"report", "--by", "line"}).out, HasSubstr("shares.c:"));
    ExpectOwnLibc();
  }
}

// Records are read some 25 ms after they are written.
TEST_P(Containers, OnesThatEndBeforeTheirRecordsAreReadKeepTheirNames) {
  Install("shares");
  scratch.Write("run", "for i in $(seq 20); do cp image/app/shares image/app/s$i; " +
                           ShellWords(Pivoted()) + " /app/s$i 0.008; rm image/app/s$i; done");
  Shell("chmod a+w image/app");
  Record({"sh", "run"});
  const Json report = WeftJson({"report"});
  const auto named = std::ranges::count_if(report["functions"], [](const Json& row) {
    return row["name"] == "main" && row.value("module_path", "").starts_with("/app/s");
  });
  EXPECT_GE(named, 17) << report["gaps"];
}

TEST_P(Containers, ItsMountsAreLetGoSoonAfterItsEndAndItsDebugFileIsNot) {
  Install("shares");
  Child recorder = Start(Recorder({"--lazy-conversion", "sh", "-c",
                                   ShellWords(Pivoted()) + " /app/shares 0.2; echo ended; cat"}));
  const auto holds_a_namespace = [&] {
    const std::string descriptors = fmt::format("/proc/{}/fd/", recorder.pid());
    return std::ranges::any_of(ListDirectory(descriptors), [&](const std::string& name) {
      std::error_code error;
      return std::filesystem::read_symlink(descriptors + name, error).native().starts_with("mnt:");
    });
  };
  EXPECT_TRUE(Eventually(holds_a_namespace));
  recorder.AwaitOut("ended");
  EXPECT_TRUE(Eventually([&] { return !holds_a_namespace(); }));
  EXPECT_EQ(recorder.Finish().status, 0);
  EXPECT_GT(Folded().With(";main;big_top;big_mid;big_leaf;"), 60);
}

TEST_P(Containers, OneFileIsNotTakenForAnotherWithTheSamePathAndInode) {
  const auto start = [&](const std::string& library, const std::string& then) {
    Shell(fmt::format("objcopy -R .note.gnu.build-id {} {}", BuiltWorkload(library), library));
    return OnHostFiles({"--tmpfs", "/mnt"}) +
           Argv{"sh", "-c",
                fmt::format("cp {} /mnt/p.so; exec {} {} /mnt/p.so", library, Workload("vanishing"),
                            then)};
  };
  Obeying decoy(start("vanished-decoy.so", "held"), launch);
  Obeying real(start("vanished.so", "deleted"), launch);
  const std::string pids =
      fmt::format("{},{}", Innermost(decoy.child().pid()), Innermost(real.child().pid()));
  Child recorder = Start(Recorder({"-p", pids}));
  recorder.AwaitErr("sampling");
  real.Do("");
  recorder.Signal(SIGINT);
  recorder.Finish();
  EXPECT_GT(Folded().With(";vanished_burn;"), 50) << Folded();
}

TEST_P(Containers, TracingLeavesTheMountOfAnEndedProgramFree) {
  const Outcome outcome =
      Record({"--calls=leaf@absent", "--pending", "--", "unshare", "-rm", "sh", "-ec",
              "mount -t tmpfs t /mnt; cp " + Workload("recursion") +
                  " /mnt/p; /mnt/p; umount /mnt; echo free"});
  EXPECT_THAT(outcome.out, HasSubstr("free"));
}

TEST_P(Containers, ALaunchedOneIsTracedUnderTheHostsIds) {
  Install("controlled");
  for (const Argv& container : EachKind()) {
    SCOPED_TRACE(ShellWords(container));
    Child recorder =
        Start(Tracer(every_source + Argv{"--pending"} + container + Argv{"/app/controlled"}));
    recorder.AwaitOut("ready ");
    Tell(recorder, "a", "work 5");
    const Outcome found = Run({"pgrep", "-xs", std::to_string(recorder.pid()), "controlled"});
    EXPECT_EQ(recorder.Finish().status, 0);
    ExpectEveryKindOfEvent(CountEvents(ParseInteger<int>(Trim(found.out)).value_or(0)));
  }
}

TEST_P(Containers, ARunningOneIsListedSampledTracedAndControlled) {
  Install("controlled");
  for (const Argv& container : EachKind()) {
    SCOPED_TRACE(ShellWords(container));
    Child program = Start(container + Argv{"/app/controlled"});
    program.AwaitOut("ready ");
    const int pid = Innermost(program.pid());
    const std::string id = std::to_string(pid);
    EXPECT_THAT(Weft({"list", "functions", "-p", id}).out, HasSubstr("burn_a"));
    const auto recorder = Attach(pid, every_source + Argv{"-e", "cpu-clock"});
    const Json markers = WeftJson({"list", "markers", "-p", id, "shop:order"})["markers"];
    EXPECT_EQ(markers[0]["state"], "on") << markers;
    EXPECT_EQ(WeftJson({"ctl", id, "status"})["recorder_pid"], recorder->pid());
    Tell(program, "a", "work 5");
    EXPECT_EQ(Weft({"ctl", id, "enable", "--calls=burn_a"}).status, 0);
    Tell(program, "b", "burn a 50");
    Detach(*recorder);
    std::map<std::string, int> counts = CountEvents(pid);
    ExpectEveryKindOfEvent(counts);
    EXPECT_EQ(counts["enter burn_a"], 1);
    EXPECT_GT(Row(WeftJson({"report", "--pid", id})["functions"], "burn_a")["total_samples"], 20);
    ExpectOwnLibc();
  }
}

TEST_P(Containers, BriefThreadsAndChildrenAreTracedUnderTheHostsIds) {
  // The outer namespace is new too, so that its ids are known: a hundred are used up first.
  scratch.Write(
      "run", fmt::format("for i in $(seq 100); do env true; done\n"
                         "exec {} unshare -Urpf sh -c '{}; {}'",
                         ShellWords(Tracer({"--calls=in_*ed", "--calls=thread_body", "--pending"})),
                         Workload("forkexec"), Workload("threads")));
  const Outcome outcome = Run(OnHostFiles({}) + Argv{"sh", "run"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  std::set<int> ids;
  for (const Json& event : Events()) ids.insert({event.value("pid", 0), event.value("tid", 0)});
  EXPECT_GE(ids.size(), 4);
  EXPECT_THAT(ids, ::testing::Each(::testing::Gt(100)));
  EXPECT_EQ(GapText("unfollowed_tasks"), "");
}

TEST_P(Containers, HundredsOfThreadsThatEndAtOnceAreAllFound) {
  const Argv crowd = {"unshare", "-rpf", Workload("crowd"), "threads", "500"};
  ExpectStatedCalls(Trace(Argv{"--calls=crowd_step@crowd", "--ring-size", "64K"} + crowd).out);
  EXPECT_EQ(GapText("unfollowed_tasks"), "");
}

TEST_P(Containers, WeftWorksInsideOneWithNoCapabilityNorSysNorWritableTmp) {
  if (Paranoia() > 2) GTEST_SKIP() << "needs kernel.perf_event_paranoid at 2 or less";
  const Argv container = OnHostFiles({"--uid", "0", "--cap-drop", "ALL", "--tmpfs", "/sys"});
  const Outcome outcome =
      Run(container + Recorder({"--sample", "--calls", Workload("shares"), "0.15"}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  ExpectStatedCalls(outcome.out);
  EXPECT_GT(Row(WeftJson({"report"})["functions"], "big_leaf")["total_samples"], 40);

  EXPECT_EQ(Check(container, "sampling")["works"], true);
  EXPECT_EQ(Check(container, "call tracing")["works"], true);
  EXPECT_EQ(Check(container, "all processes")["works"], false);
  EXPECT_THAT(Check(container, "temporary files").value("remedy", ""), HasSubstr("--tmpfs"));
  ExpectOneMessage(Run(container + Recorder({"--lazy-conversion", "true"})), 125, "Read-only",
                   "TMPDIR");
  if (Paranoia() == 2) {
    EXPECT_THAT(Check(container, "kernel frames").value("remedy", ""), HasSubstr("user namespace"));
  }
}

TEST_P(Containers, WithoutItsOwnProcWeftAndItsDoctorSaySo) {
  for (const Argv& container : {OnHostFiles({"--tmpfs", "/proc"}), Argv{"unshare", "-rpf"}}) {
    for (const char* source : {"--sample", "--calls"}) {
      ExpectOneMessage(Run(container + Tracer({source, "true"})), 125, "/proc", "mount");
    }
    ExpectOneMessage(Run(container + Argv{weft, "list", "functions", "-p", "1"}), 1, "/proc",
                     "mount");
    for (const char* feature : {"sampling", "call tracing"}) {
      EXPECT_THAT(Check(container, feature).value("detail", ""), HasSubstr("/proc is missing"));
    }
  }
}

TEST_P(Containers, AFilterThatWouldKillWeftIsNamedAndTheOtherSourceWorks) {
  for (const auto& [number, source, other, feature, capability] :
       {std::tuple(SYS_perf_event_open, "--sample", "--calls", "sampling", "PERFMON"),
        std::tuple(SYS_ptrace, "--calls", "--sample", "call tracing", "SYS_PTRACE")}) {
    launch.before_exec = [call = number] { KillForSystemCall(call); };
    ExpectOneMessage(Run(Tracer({source, "true"})), 125, "seccomp", capability);
    EXPECT_THAT(Check({}, feature).value("remedy", ""), HasSubstr("@debug"));
    Trace({other, Workload("shares"), "0.01"});
  }
}

TEST_P(Containers, CtlSaysHowToReachARecorderInside) {
  Child program = Start(OnHostFiles({}) + Argv{"sh", "-c", "echo ready; exec cat"});
  program.AwaitOut("ready");
  ExpectOneMessage(Weft({"ctl", std::to_string(Innermost(program.pid())), "status"}), 1,
                   "pid namespace", "weft ctl 2 there, with nsenter");
}

TEST_F(RootTraceTest, AFilterThatWouldKillForMountingTracefsIsNamed) {
  launch.before_exec = nullptr;
  if (Weft({"list", "events", "sched:*"}).status != 0) GTEST_SKIP() << "needs tracefs";
  if (ReadFile("/proc/mounts").value_or("").find(" tracefs ") != std::string::npos) {
    GTEST_SKIP() << "tracefs is mounted already";
  }
  for (const int number : {SYS_mount, SYS_unshare}) {
    launch.before_exec = [number] { KillForSystemCall(number); };
    ExpectOneMessage(Run(Tracer({"-e", "sched:sched_switch", "true"})), 125, "seccomp", "@mount");
  }
}

TEST_F(RootTraceTest, ARootWithoutCapabilitiesIsToldWhichItLacks) {
  launch.before_exec = nullptr;
  if (!CanSample()) GTEST_SKIP() << "nobody may sample";
  Obeying other({Workload("obedient")}, {.directory = scratch.path(), .uid = kOrdinaryUid});
  const Argv powerless = {"setpriv", "--bounding-set=-all", "--inh-caps=-all"};
  if (Paranoia() != 2) GTEST_SKIP() << "needs level 2";
  for (const char* source : {"--sample", "--calls"}) {
    ExpectOneMessage(Run(powerless + Tracer({source, "-p", std::to_string(other.pid())})), 125,
                     "denied", "--cap-add=SYS_PTRACE");
  }
  EXPECT_THAT(Run(powerless + Argv{weft, "doctor"}).out,
              ::testing::AllOf(HasSubstr("--cap-add=PERFMON"), HasSubstr("--cap-add=SYS_PTRACE")));
}

}  // namespace
}  // namespace weft::testing
