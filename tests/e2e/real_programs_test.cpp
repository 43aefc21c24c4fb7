// Programs as Debian ships them, with every function of every module traced.
#include <filesystem>

#include "base/text.h"
#include "e2e/comparison_test.h"

namespace weft::testing {
namespace {

constexpr const char* kSqlScript = R"(
  create table t(id integer primary key, name text, score real);
  with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000)
    insert into t select i, printf('name %d', i * 7919 % 1000), i * 0.37 from n;
  create index by_name on t(name);
  select name, count(*), sum(score) from t group by name order by 3 desc limit 5;
  select count(*) from t a join t b on a.name = b.name where a.name like '%7%';
  select json_group_array(r) from (select rank() over (order by name) r from t limit 9);
  begin; delete from t where id % 3 = 0; rollback;
  pragma integrity_check;
)";

// Errors, and yields across pcall, both leave by longjmp.
constexpr const char* kLuaScript = R"(
  local words = {}
  for i = 1, 2000 do words[i] = ("%x"):format(i * 7919 % 4099):gsub("%d", "<%0>") end
  table.sort(words)
  local producer = coroutine.wrap(function()
    for i = 1, 500 do pcall(function() coroutine.yield(i) error("odd") end) end
  end)
  local sum = 0
  for i = 1, 500 do sum = sum + producer() end
  collectgarbage()
  print(words[1], words[#words], sum, select(2, pcall(string.rep)), load("return 2^0.5")())
)";

constexpr const char* kRedisScript = R"lua(
  eval "for i = 1, 2000 do redis.call('zadd', 'z', i % 97, 'm' .. i) end" 0
  eval "error('on purpose')" 0
  zrange z 100 104 withscores
  hset h a 1 b 2
  debug digest
  debug reload
  debug digest
  unlink z
  bgsave
)lua";

constexpr const char* kGitScript = R"sh(
  cd "$(mktemp -d repo-XXXXXX)"
  export HOME=$PWD GIT_CONFIG_NOSYSTEM=1
  export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@b GIT_AUTHOR_DATE='1000000000 +0000'
  export GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@b GIT_COMMITTER_DATE='1000000000 +0000'
  git init -q -b main
  for n in 300 400; do seq $n >numbers; git add numbers; git commit -q -m "Count to $n"; done
  git repack -adq
  git grep --threads=2 -c 7
  git log --stat
  git fsck
)sh";

constexpr const char* kPythonScript = R"(
import sys, unittest
result = unittest.main(module=None, argv=["tests"] + sys.argv[1:], exit=False).result
print("ran", result.testsRun)
print("skipped", len(result.skipped))
sys.exit(not result.wasSuccessful())
)";

constexpr const char* kCppSource = R"(
  template <int N> constexpr long Fibonacci() {
    if constexpr (N < 2) return N; else return Fibonacci<N - 1>() + Fibonacci<N - 2>();
  }
  struct Shape { virtual ~Shape(); virtual double Area() const = 0; };
  double Sum(Shape** shapes, int count) try {
    double sum = Fibonacci<20>();
    for (int i = 0; i < count; ++i) sum += shapes[i]->Area();
    return sum;
  } catch (...) { return -1; }
)";

constexpr const char* kErlangBody = R"(
  Self = self(),
  [spawn(fun() -> Self ! lists:sum(lists:seq(1, N)) end) || N <- lists:seq(1, 100)],
  Sum = lists:sum([receive Part -> Part end || _ <- lists:seq(1, 100)]),
  io:format("sum ~p~n~s", [Sum, os:cmd("echo from a port")]),
  halt(3).
)";

constexpr const char* kGoSource = R"(package main

import "fmt"

//go:noinline
func spin() (x uint64) {
  for i := uint64(0); i < 300000000; i++ { x = x*3 + i }
  return
}

func main() { fmt.Println("spun", spin() != 0) }
)";

// Callgrind's calls into the functions of one module that it has names for.
std::map<std::string, int64_t> CallgrindCalls(std::string_view profile, std::string_view prefix) {
  std::map<std::string, int64_t> calls;
  std::string_view callee;
  for (std::string_view line : Split(profile, '\n')) {
    if (line.starts_with("cfn=")) callee = line.substr(4);
    if (!line.starts_with("calls=") || !callee.starts_with(prefix)) continue;
    line.remove_prefix(6);
    calls[std::string(callee)] += ParseInteger<int64_t>(TakeWord(line)).value();
  }
  return calls;
}

class RealPrograms : public ComparisonTest {
 protected:
  // `function` shows that the program's own code was traced, and `output` that it did its job.
  void CompareWhollyTraced(const Argv& command, const std::string& output,
                           const std::string& function, int status = 0) {
    Compare({{{"--calls=*@*"}, command}}, [&](const Outcome& traced) {
      EXPECT_EQ(traced.status, status);
      EXPECT_THAT(traced.out, HasSubstr(output));
      EXPECT_GT(Calls()[function], 0) << function;
      EXPECT_EQ(GapText("unfollowed_tasks"), "");
    });
  }

  // Returns the answers.
  std::string ServeRedisScript(const Argv& prefix) {
    std::filesystem::remove(scratch / "dump.rdb");
    Child server = Start(prefix + Argv{"redis-server", "--port", "0", "--unixsocket", "socket",
                                       "--save", "", "--enable-debug-command", "yes"});
    server.AwaitOut("ready to accept connections");
    Child client = Start({"redis-cli", "-s", "socket"});
    client.Type(Trim(kRedisScript));
    const Outcome answers = client.Finish();
    server.AwaitOut("Background saving terminated with success");
    Run({"redis-cli", "-s", "socket", "shutdown"});
    const Outcome served = server.Finish();
    EXPECT_EQ(served.status, 0) << served.out << served.err;
    return answers.out;
  }

  void CompareErlang(const Argv& command) {
    // Idle schedulers would spin, and make calls for as long as the machine is slow.
    launch.environment = {"HOME=" + scratch.path(),
                          "ERL_FLAGS=+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none"};
    CompareWhollyTraced(command, "sum 171700\nfrom a port", "erts_schedule", 3);
  }
};

TEST_F(RealPrograms, Sqlite) {
  if (!IsInstalled("sqlite3")) GTEST_SKIP() << "needs sqlite3";
  GiveUpRoot();
  CompareWhollyTraced({"sqlite3", "-init", "/dev/null", ":memory:", kSqlScript}, "\nok\n",
                      "sqlite3_step");
  ExpectNothingLost();
}

TEST_F(RealPrograms, SqlitesCountsAreCallgrinds) {
  if (!IsInstalled("sqlite3") || !IsInstalled("valgrind")) {
    GTEST_SKIP() << "needs sqlite3 and valgrind";
  }
  const Argv command = {"sqlite3", "-init", "/dev/null", ":memory:", kSqlScript};
  const Outcome simulated = Run(Argv{"valgrind", "--tool=callgrind", "--callgrind-out-file=profile",
                                     "--vgdb=no", "--compress-strings=no", "--separate-recs=1"} +
                                command);
  ASSERT_EQ(simulated.status, 0) << simulated.err;
  const std::map<std::string, int64_t> expected =
      CallgrindCalls(scratch.Read("profile"), "sqlite3");
  EXPECT_GT(expected.size(), 300);

  EXPECT_EQ(Trace(Argv{"--calls=*@libsqlite3*", "--"} + command).out, simulated.out);
  std::map<std::string, int64_t> calls = Calls();
  std::erase_if(calls, [](const auto& row) { return !row.first.starts_with("sqlite3"); });
  EXPECT_THAT(calls, ::testing::ContainerEq(expected));
}

TEST_F(RealPrograms, Lua) {
  if (!IsInstalled("lua5.4")) GTEST_SKIP() << "needs lua5.4";
  CompareWhollyTraced({"lua5.4", "-e", kLuaScript}, "\t125250\t", "lua_pcallk");
  EXPECT_EQ(Calls()["lua_yieldk"], 500);
  ExpectNothingLost();
}

TEST_F(RealPrograms, Redis) {
  if (!IsInstalled("redis-server") || !IsInstalled("redis-cli")) GTEST_SKIP() << "needs redis";
  GiveUpRoot();
  const std::string untraced = ServeRedisScript({});
  EXPECT_THAT(untraced, HasSubstr("on purpose"));
  EXPECT_EQ(ServeRedisScript(Tracer({"--calls=*@*", "--"})), untraced);
  std::map<std::string, int64_t> calls = Calls();
  EXPECT_EQ(calls["zaddCommand"], 2000);
  EXPECT_EQ(calls["rdbSave"], 2) << "one of them is in the forked child";
}

TEST_F(RealPrograms, Git) {
  if (!IsInstalled("git")) GTEST_SKIP() << "needs git";
  GiveUpRoot();
  CompareWhollyTraced({"sh", "-ec", kGitScript}, "100 insertions", "deflate");
  ExpectNothingLost();
}

TEST_F(RealPrograms, PythonPassesItsOwnTests) {
  if (Run({"/usr/bin/python3", "-c", "import test.test_struct"}).status != 0) {
    GTEST_SKIP() << "needs Debian's python3 and its test suite";
  }
  CompareWhollyTraced({"/usr/bin/python3", "-c", kPythonScript, "test.test_generators",
                       "test.test_struct.UnpackIteratorTest", "test.test_signal.WakeupFDTests",
                       "test.test_thread.LockTests", "test.test_os.ExecTests",
                       "test.test_subprocess.RunFuncTestCase.test_capture_output",
                       "ctypes.test.test_callbacks.SampleCallbacksTestCase"},
                      "ran ", "_PyEval_EvalFrameDefault");
}

TEST_F(RealPrograms, GccMakesTheSameObjectFile) {
  if (!IsInstalled("g++")) GTEST_SKIP() << "needs g++";
  const Argv compile = {"g++", "-std=c++17", "-O2", "-c", scratch.Write("sum.cpp", kCppSource),
                        "-o"};
  ASSERT_EQ(Run(compile + Argv{"untraced.o"}).status, 0);
  Trace(Argv{"--calls=*@*", "--"} + compile + Argv{"traced.o"});
  EXPECT_THAT(scratch.Read("traced.o"), HasSubstr("_Z3Sum"));
  EXPECT_TRUE(scratch.Read("traced.o") == scratch.Read("untraced.o"));
  EXPECT_THAT(Weft({"report", "--by", "module"}).out, HasSubstr("cc1plus"));
  ExpectNothingLost();
}

TEST_F(RealPrograms, RustRecoversFromPanics) {
  if (!HasWorkload("panics")) GTEST_SKIP() << "needs rustc";
  CompareWithExactCounts({{{"--calls=*@*"}, {Workload("panics")}}});
  EXPECT_EQ(Endings()["panic_step unwound"], 31);
}

TEST_F(RealPrograms, Erl) {
  if (!IsInstalled("erl")) GTEST_SKIP() << "needs erlang-base";
  CompareErlang({"erl", "-noshell", "-eval", kErlangBody});
}

TEST_F(RealPrograms, Escript) {
  if (!IsInstalled("escript")) GTEST_SKIP() << "needs erlang-base";
  GiveUpRoot();
  CompareErlang(
      {"escript", scratch.Write("sum.escript", fmt::format("\nmain(_) ->{}", kErlangBody))});
}

std::string BuildGoProgram(const Scratch& scratch) {
  const Outcome built =
      Child({"go", "build", "-o", "spin", scratch.Write("spin.go", kGoSource)},
            {.directory = scratch.path(),
             .environment = {"HOME=" + scratch.path(), "CGO_ENABLED=0", "GOPROXY=off"}})
          .Finish();
  EXPECT_EQ(built.status, 0) << built.err;
  return scratch / "spin";
}

TEST_F(RealPrograms, GoIsRefusedWithTheReason) {
  if (!IsInstalled("go")) GTEST_SKIP() << "needs go";
  ExpectOneMessage(Run(Tracer({"--calls", "--", BuildGoProgram(scratch)})), 125, "Go", "sample");
}

using SampledGo = WeftTest;

TEST_F(SampledGo, HasItsFunctionsNamed) {
  if (Run({"go", "version"}).status != 0) GTEST_SKIP() << "needs go";
  EXPECT_EQ(Record({"--", BuildGoProgram(scratch)}).out, "spun true\n");
  EXPECT_GT(Folded().ShareWith(";main.spin;"), 0.5);
}

}  // namespace
}  // namespace weft::testing
