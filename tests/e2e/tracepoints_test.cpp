// The kernel's tracepoints, as sampled events with fields.
#include <sys/stat.h>
#include <sys/syscall.h>

#include "e2e/weft_test.h"
#include "support/guest.h"

namespace weft::testing {
namespace {

constexpr const char* kGetpgid = "syscalls:sys_enter_getpgid";

class Tracepoints : public RootTest {
 protected:
  void SetUp() override {
    RootTest::SetUp();
    if (IsSkipped()) return;
    const Outcome listed = Weft({"list", "events", kGetpgid});
    if (listed.status != 0) GTEST_SKIP() << listed.err;
  }

  Argv Obeying(const std::string& letters) {
    return {"sh", "-c", fmt::format("printf {} | {}", letters, Workload("trapped"))};
  }

  std::vector<Json> HitsOf(std::string_view name) const {
    std::vector<Json> hits = Events();
    std::erase_if(hits, [&](const Json& event) { return event["name"] != name; });
    return hits;
  }

  void ExpectEveryGetpgid() const {
    const std::vector<Json> hits = HitsOf(kGetpgid);
    ASSERT_EQ(hits.size(), 100);
    for (size_t i = 0; i < hits.size(); ++i) {
      EXPECT_EQ(hits[i]["fields"],
                (Json{{"period", 1}, {"__syscall_nr", SYS_getpgid}, {"pid", 1000 + i}}));
    }
    EXPECT_EQ(Folded({"-e", kGetpgid}).With(";main;ask_groups;"), 100);
  }

  // Records `target` while `work` runs.
  void RecordDuring(const Argv& target, const std::function<void()>& work) const {
    Child recorder = Start(Argv{weft, "record", "-e", kGetpgid, "--stack-size", "8K"} + target);
    recorder.AwaitErr("sampling");
    work();
    recorder.Signal(SIGINT);
    EXPECT_EQ(recorder.Finish().status, 0);
  }
};

TEST_F(Tracepoints, EveryHitHasItsFieldsAndStack) {
  for (const Argv& more : {Argv{}, Argv{"--lazy-conversion"}, Argv{"-e", "cpu-clock"}}) {
    const Outcome outcome = Record(more + Argv{"-e", kGetpgid} + Obeying("s"));
    EXPECT_THAT(outcome.err, HasSubstr(fmt::format("{} at every hit", kGetpgid)));
    ExpectEveryGetpgid();
  }
}

TEST_F(Tracepoints, AloneTheyLeaveNoGapsAboutCpuTime) {
  Record(Argv{"-e", kGetpgid} + Obeying("ts"));
  EXPECT_THAT(Weft({"report"}).out,
              HasSubstr("100 samples of syscalls:sys_enter_getpgid at every hit: 100 events"));
  for (const char* kind : {"brief_threads", "kernel_time", "multiplexed", "throttled"}) {
    EXPECT_EQ(GapCount(kind), 0) << kind;
  }
}

TEST_F(Tracepoints, CountTakesOneHitInSoMany) {
  Record(Argv{"-e", kGetpgid, "-c", "10"} + Obeying("s"));
  const Json report = WeftJson({"report"});
  EXPECT_NEAR(report["samples"].get<double>(), 10, 1);  // each CPU counts for itself
  EXPECT_EQ(report["weight"], report["samples"].get<int>() * 10);
}

TEST_F(Tracepoints, GlobGivesStringsAndArrays) {
  Record(Argv{"-e", "sched:sched_process_*,sched:*_exec,raw_syscalls:sys_enter", "--stack-size",
              "1K"} +
         Obeying("s"));
  EXPECT_EQ(HitsOf("sched:sched_process_exec").back()["fields"]["filename"], Workload("trapped"));
  std::vector<Json> calls = HitsOf("raw_syscalls:sys_enter");
  std::erase_if(calls, [](const Json& call) { return call["fields"]["id"] != SYS_getpgid; });
  ASSERT_EQ(calls.size(), 100);
  EXPECT_EQ(calls.back()["fields"]["args"].size(), 6);
  EXPECT_EQ(calls.back()["fields"]["args"][0], 1099);
}

TEST_F(Tracepoints, WakingOfOneThreadByAnotherComesOnce) {
  Record(Argv{"-e", "sched:sched_waking,sched:sched_switch", "--stack-size", "1K"} + Obeying("p"));
  size_t wakings = 0;
  for (const Json& hit : HitsOf("sched:sched_waking")) {
    EXPECT_THAT(hit["thread"].get<std::string>(), ::testing::AnyOf("sh", "trapped"));
    const bool by_main = hit["thread"] == "trapped" && hit["tid"] == hit["pid"];
    if (by_main && hit["fields"]["comm"] == "trapped" && hit["fields"]["pid"] != hit["pid"]) {
      ++wakings;
    }
  }
  EXPECT_THAT(wakings, ::testing::AllOf(::testing::Gt(50), ::testing::Le(102)));
  EXPECT_GE(HitsOf("sched:sched_switch").size(), 150);
}

TEST_F(Tracepoints, FollowARunningProcess) {
  Child target = Start({Workload("trapped")});
  target.AwaitOut("visit");
  RecordDuring({"-p", std::to_string(target.pid())}, [&] {
    target.Type("s");
    target.AwaitOut("done");
  });
  ExpectEveryGetpgid();
}

TEST_F(Tracepoints, FollowACgroupAndNoOneElse) {
  std::string cgroup;
  for (const char* root :
       {"/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/perf_event"}) {
    if (access(fmt::format("{}/cgroup.procs", root).c_str(), F_OK) != 0) continue;
    cgroup = fmt::format("{}/weft-test-{}", root, getpid());
  }
  if (mkdir(cgroup.c_str(), 0755) != 0) GTEST_SKIP() << "cannot make a cgroup";
  RecordDuring({"--cgroup", cgroup}, [&] {
    Run(Obeying("s"));
    Shell(fmt::format("echo $$ >{}/cgroup.procs; {}", cgroup, Obeying("s").back()));
  });
  EXPECT_TRUE(Eventually([&] { return rmdir(cgroup.c_str()) == 0; }));
  ExpectEveryGetpgid();
}

TEST_F(Tracepoints, NamingAnEventSamplesBesideTracing) {
  Record({"--calls=visit", "-e", "sched:sched_process_exec", Workload("trapped"), "once"});
  EXPECT_EQ(HitsOf("sched:sched_process_exec").size(), 1);
}

TEST_F(Tracepoints, MistakesGetOneMessage) {
  ExpectOneMessage(Weft({"record", "-e", "sched:sched_swich", "true"}), 125,
                   "did you mean sched:sched_switch", "weft list events");
  ExpectOneMessage(Weft({"record", "-e", kGetpgid, "-F", "10", "true"}), 125, "tracepoints", "-c");
}

TEST_F(Tracepoints, AreListedByPatternWithTheirFields) {
  const Json row = Row(WeftJson({"list", "events", "sched:*"})["events"], "sched:sched_switch");
  EXPECT_EQ(row["origin"], "tracepoint");
  EXPECT_EQ(row["available"], true);
  EXPECT_THAT(row["description"].get<std::string>(), HasSubstr("prev_comm prev_pid"));
  const std::string all = Weft({"list", "events"}).out;
  EXPECT_THAT(all, HasSubstr("tracepoints are left out"));
  EXPECT_THAT(all, Not(HasSubstr("sched_switch")));
}

TEST_F(OrdinaryUserTest, TracepointsNeedRoot) {
  ExpectOneMessage(Weft({"record", "-e", "sched:sched_switch", "true"}), 125, "sched:sched_switch",
                   "root");
  if (Weft({"list", "events", "sched:*"}).status == 0) GTEST_SKIP() << "tracefs is open to all";
  ExpectOneMessage(Weft({"list", "events", "sched:*"}), 1, "cannot be listed", "root");
  EXPECT_THAT(Weft({"list", "events"}).out, HasSubstr("tracepoints cannot be listed"));
}

class GuestTracepoints : public Tracepoints {
 protected:
  void SetUp() override {
    if (!IsInGuest()) {
      GTEST_SKIP() << "needs a machine to itself; run scripts/test-guest";
    }
    Tracepoints::SetUp();
  }
};

TEST_F(GuestTracepoints, FollowTheWholeSystem) {
  RecordDuring({"-a"}, [&] { Run(Obeying("s")); });
  ExpectEveryGetpgid();
}

}  // namespace
}  // namespace weft::testing
