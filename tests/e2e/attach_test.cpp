// What a recording of a running process holds, and what it leaves behind.
#include <set>

#include "base/files.h"
#include "e2e/attach_fixture.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;

class Attaching : public AttachTest {
 protected:
  std::vector<Json> EventsOfType(std::string_view type) const {
    std::vector<Json> events = Events();
    std::erase_if(events, [&](const Json& event) { return event["type"] != type; });
    return events;
  }
};
FOR_BOTH_USERS(Attaching);

TEST_P(Attaching, CountsTheCallsInBetweenAndRestoresEveryByte) {
  Obeying target({Workload("obedient")}, launch);
  target.Do("work 5");
  const auto code = ReadOnlyMemory(target.pid());
  const std::vector<std::string> descriptors =
      ListDirectory(fmt::format("/proc/{}/fd", target.pid()));
  const auto recorder = Attach(target.pid(), {"--calls=*@*"});
  EXPECT_GT(CountChangedBytes(target.pid(), code), 1000);
  EXPECT_THAT(ProcFile(target.pid(), "status"), HasSubstr("TracerPid:\t0\n"));
  target.Do("work 300000");
  target.Do("threads 3");
  Detach(*recorder);
  EXPECT_EQ(CountChangedBytes(target.pid(), code), 0);
  EXPECT_EQ(ListDirectory(fmt::format("/proc/{}/fd", target.pid())), descriptors);
  target.Do("work 7");
  EXPECT_THAT(target.child().Finish().out, HasSubstr("calls obedient_step 312300\n"));
  EXPECT_EQ(Calls()["obedient_step"], 312288);
  EXPECT_EQ(GapCount("lost_events"), 0);
}

TEST_P(Attaching, EachStopIsRecordedWithItsLength) {
  Obeying target({Workload("parked")}, launch);
  target.Do("wait");
  Cycle(target.pid(), {"--calls"});
  std::vector<std::string> names;
  for (const Json& pause : EventsOfType("pause")) {
    names.push_back(pause["name"]);
    EXPECT_EQ(pause["pid"], target.pid());
    EXPECT_EQ(pause["fields"]["threads"], 8);
    EXPECT_GT(pause["fields"]["duration_ns"], 0);
  }
  EXPECT_THAT(names, ElementsAre("attach", "attach", "detach"));
}

TEST_P(Attaching, CallsThatAreOpenAtEitherEndAreMarkedAndNotCounted) {
  Obeying target({Workload("parked")}, launch);
  target.Do("wait");
  ASSERT_TRUE(Eventually([&] {
    return std::ranges::all_of(
        ListDirectory(fmt::format("/proc/{}/task", target.pid())), [&](const std::string& tid) {
          return ProcFile(target.pid(), "task/" + tid + "/status").find("(sleeping)") !=
                 std::string::npos;
        });
  }));
  Cycle(target.pid(), {"--calls"}, "50ms");
  std::multiset<std::string> open;
  for (const Json& entry : EventsOfType("enter")) {
    open.insert(entry["name"]);
    EXPECT_EQ(entry.value("began_earlier", false), true) << entry;
  }
  EXPECT_THAT(open, ElementsAre("in_epoll", "in_epoll", "in_futex", "in_recv", "in_sigsuspend",
                                "in_sigtimedwait", "in_sleep", "main"));
  const std::vector<Json> exits = EventsOfType("unfinished");
  EXPECT_EQ(exits.size(), open.size());
  for (const Json& exit : exits) EXPECT_EQ(exit["ending"], "running") << exit;
  const Json row = Row(WeftJson({"report"})["functions"], "in_recv");
  EXPECT_EQ(row["calls"], 0);
  EXPECT_GE(row["total_ns"], 50'000'000);
}

TEST_P(Attaching, EndsWithItsTargetAndSeesHowThatEnds) {
  Obeying target({Workload("obedient")}, launch);
  const auto recorder = Attach(target.pid(), {"--calls"});
  target.Do("work 10");
  EXPECT_EQ(target.child().Finish().status, 4);
  EXPECT_EQ(recorder->Finish().status, 0);
  EXPECT_EQ(Calls()["obedient_step"], 10);
  const std::vector<Json> exits = EventsOfType("exit");
  const auto main = std::ranges::find(exits, Json("main"), [](const Json& e) { return e["name"]; });
  ASSERT_NE(main, exits.end());
  EXPECT_EQ((*main)["ending"], "return");
}

TEST_P(Attaching, FollowsDescendantsOldAndNewAndLibraries) {
  const std::string library = Workload("plugin-alpha.so");
  Obeying target({"sh", "-c", Workload("obedient") + "; true"}, launch);
  const auto recorder = Attach(target.child().pid(), {"--calls", "--calls=*@plugin-alpha.so"});
  target.Do("work 11");
  target.Do("load " + library);
  const auto code = ReadOnlyMemory(target.pid());
  target.Do("run " + Workload("recursion"));
  const Outcome outcome = Detach(*recorder);
  if (IsHeldByYama()) {
    EXPECT_THAT(outcome.err, HasSubstr("1 descendant left untraced: obedient"));
    return;
  }
  EXPECT_GT(CountChangedBytes(target.pid(), code), 0);
  target.Do("load " + library);
  std::map<std::string, int64_t> calls = Calls();
  EXPECT_EQ(calls["obedient_step"], 11);
  EXPECT_EQ(calls["plugin_alpha"], 70);
  EXPECT_EQ(calls["recurse_down"], 50000);
}

TEST_P(Attaching, MarkersAreOnOnlyInBetweenEvenAfterAKilledRecorder) {
  Child target = Start({Workload("controlled")});
  target.AwaitOut("ready");
  const auto code = ReadOnlyMemory(target.pid());
  const auto evaluated_after = [&](const std::string& tag, int count) {
    target.Type(fmt::format("{} work {}\n", tag, count));
    return target.AwaitOut(fmt::format("{} done {} ", tag, target.pid()));
  };
  EXPECT_EQ(evaluated_after("a", 5), "0");
  auto recorder = Attach(target.pid(), {"--markers"});
  recorder->Signal(SIGKILL);
  recorder->Finish();
  recorder = Attach(target.pid(), {"--markers=shop:order"});
  EXPECT_EQ(evaluated_after("b", 3), "3");
  Detach(*recorder);
  EXPECT_EQ(evaluated_after("c", 5), "3");
  EXPECT_EQ(CountChangedBytes(target.pid(), code), 0);
  std::vector<int> ids;
  for (const Json& marker : EventsOfType("marker")) ids.push_back(marker["fields"]["id"]);
  EXPECT_THAT(ids, ElementsAre(0, 1, 2));
  EXPECT_THAT(EventsOfType("enter"), ElementsAre());
}

TEST_P(Attaching, AThreadAloneIsRecordedAlone) {
  Obeying target({Workload("obedient")}, launch);
  Child recorder = Start(Tracer({"--calls", "-t", std::to_string(target.pid())}));
  recorder.AwaitErr("Ctrl-C stops");
  target.Do("threads 2");
  target.Do("run " + Workload("recursion"));
  target.Do("work 9");
  Detach(recorder);
  EXPECT_EQ(Calls()["obedient_step"], 9);
  EXPECT_EQ(Info()["counts"]["calls"], 9);
}

TEST_P(Attaching, WeftLeavesItselfOutOfItsShellsDescendants) {
  EXPECT_EQ(Run({"sh", "-c", weft + " record --calls --duration 10ms -p $$ && true"}).status, 0);
  for (const Json& event : Events()) EXPECT_NE(event["thread"], "weft");
  EXPECT_EQ(GapCount("unfollowed_tasks"), 0);
}

TEST_P(Attaching, AgainReusesTheStubs) {
  Obeying target({Workload("obedient")}, launch);
  Cycle(target.pid(), {"--calls"});
  const AddedMemory first(target.pid());
  EXPECT_GT(first.code_bytes, 0);
  for (int i = 1; i < 4; ++i) {
    const auto recorder = Attach(target.pid(), {"--calls"});
    target.Do(fmt::format("work {}", i));
    target.Do("threads 1");
    Detach(*recorder);
    EXPECT_EQ(Calls()["obedient_step"], 4096 + i);
  }
  Cycle(target.pid(), {"--calls"});
  EXPECT_EQ(AddedMemory(target.pid()), first);
}

TEST_P(Attaching, StubsOfManyDifferentChoicesDoNotPileUp) {
  Obeying target({Workload("obedient")}, launch);
  std::vector<uint64_t> sizes;
  for (const char* one : {"inner_part", "slow_part", "quick_part"}) {
    for (const char* other : {"main", "leak", "obedient_step", "outer_part"}) {
      Cycle(target.pid(), {fmt::format("--calls={}", one), fmt::format("--calls={}", other)});
      sizes.push_back(AddedMemory(target.pid()).code_bytes);
    }
  }
  EXPECT_EQ(std::ranges::max(sizes), *std::max_element(sizes.begin(), sizes.begin() + 5));
}

TEST_P(Attaching, TheNextRecorderRemovesWhatAKilledOneLeft) {
  Obeying target({Workload("obedient")}, launch);
  const auto code = ReadOnlyMemory(target.pid());
  const auto kill_a_recorder = [&] {
    const auto killed = Attach(target.pid(), {"--calls=*@*"});
    killed->Signal(SIGKILL);
    killed->Finish();
    target.Do("work 500000");
    EXPECT_GT(CountChangedBytes(target.pid(), code), 0);
  };
  kill_a_recorder();
  const AddedMemory first(target.pid());
  kill_a_recorder();
  EXPECT_EQ(AddedMemory(target.pid()), first);

  const auto recorder = Attach(target.pid(), {"--calls=obedient_step"});
  target.Do("work 12");
  Detach(*recorder);
  EXPECT_EQ(Info()["counts"]["calls"], 12);
  EXPECT_EQ(CountChangedBytes(target.pid(), code), 0);
}

TEST_P(Attaching, ACommandThatWeftLeavesIsRestoredAndCanBeAttachedTo) {
  if (IsHeldByYama()) GTEST_SKIP() << "Yama lets only root attach to a forked child";
  Obeying untraced({Workload("obedient")}, launch);
  Obeying target(Tracer({"--calls=*@*", "--duration", "300ms", scratch / "bin/obedient"}), launch);
  EXPECT_EQ(target.child().AwaitExit(), 0);
  std::multiset<std::string> expected;
  std::multiset<std::string> found;
  for (const auto& [line, bytes] : ReadOnlyMemory(untraced.pid())) {
    if (line.find(" r-xp ") != std::string::npos) expected.insert(bytes);
  }
  for (const auto& [line, bytes] : ReadOnlyMemory(target.pid())) {
    if (line.find(" r-xp ") != std::string::npos) found.insert(bytes);
  }
  EXPECT_TRUE(found == expected);
  const auto recorder = Attach(target.pid(), {"--calls"});
  target.Do("work 3");
  Detach(*recorder);
  EXPECT_EQ(Calls()["obedient_step"], 3);
}

TEST_P(Attaching, AStoppedProcessStaysStopped) {
  Obeying target({Workload("obedient")}, launch);
  const auto is_stopped = [&] {
    return ProcFile(target.pid(), "status").find("(stopped)") != std::string::npos;
  };
  target.child().Signal(SIGSTOP);
  ASSERT_TRUE(Eventually(is_stopped));
  const auto recorder = Attach(target.pid(), {"--calls"});
  EXPECT_TRUE(Eventually(is_stopped));
  target.child().Signal(SIGCONT);
  target.Do("work 4");
  Detach(*recorder);
  EXPECT_EQ(Calls()["obedient_step"], 4);
}

}  // namespace
}  // namespace weft::testing
