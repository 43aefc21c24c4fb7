// Debian's servers under load. WEFT_ATTACH_CYCLES makes these longer; the manual's figure is 1000.
#include <netinet/in.h>

#include <fstream>

#include "base/files.h"
#include "base/text.h"
#include "e2e/attach_fixture.h"

namespace weft::testing {
namespace {

constexpr int kWarmUpCycles = 4;

int64_t StatusKib(int pid, std::string_view key) {
  const std::string status = ProcFile(pid, "status");
  std::string_view rest = std::string_view(status).substr(status.find(key) + key.size());
  return ParseInteger<int64_t>(TakeWord(rest)).value_or(-1);
}

int FreeLoopbackPort() {
  const UniqueFd probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  EXPECT_EQ(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

class AttachedServers : public AttachTest {
 protected:
  bool Has(const std::string& program) const {
    return Run({"sh", "-c", "command -v " + program}).status == 0;
  }

  // `root` is attached to, and `watched` are its processes.
  void CycleWithoutGrowth(int root, const std::vector<int>& watched, const Argv& options) {
    const char* wanted = getenv("WEFT_ATTACH_CYCLES");
    const int cycles = ParseInteger<int>(wanted != nullptr ? wanted : "").value_or(10);
    std::map<int, std::map<std::string, std::string>> code;
    for (const int pid : watched) code[pid] = ReadOnlyMemory(pid);
    for (int i = 0; i < kWarmUpCycles; ++i) Cycle(root, options, "20ms");
    std::map<int, std::pair<uint64_t, int64_t>> sizes;
    const auto resident_kib = [](int pid) {
      return StatusKib(pid, "RssAnon:") + StatusKib(pid, "RssShmem:");
    };
    for (const int pid : watched) sizes[pid] = {AddedMemory(pid).code_bytes, resident_kib(pid)};
    for (int i = 0; i < cycles && !HasFailure(); ++i) Cycle(root, options, "20ms");
    for (const int pid : watched) {
      EXPECT_EQ(CountChangedBytes(pid, code[pid]), 0);
      EXPECT_EQ(AddedMemory(pid).code_bytes, sizes[pid].first);
      EXPECT_LE(AddedMemory(pid).shared_bytes, 16 << 20);  // one recording's rings
      // The server's own heap moves a little.
      EXPECT_LE(resident_kib(pid), sizes[pid].second + 512);
      RecordProperty(fmt::format("resident_kib_{}", pid),
                     fmt::format("{} to {}", sizes[pid].second, resident_kib(pid)));
    }
  }
};
FOR_BOTH_USERS(AttachedServers);

TEST_P(AttachedServers, RedisFailsNoRequestAndDoesNotGrow) {
  if (!Has("redis-server") || !Has("redis-benchmark")) GTEST_SKIP() << "needs redis";
  Child server = Start({"redis-server", "--port", "0", "--unixsocket", "socket", "--save", ""});
  server.AwaitOut("ready to accept connections");
  const auto ask = [&](const Argv& words) {
    return Run(Argv{"redis-cli", "-s", "socket"} + words).out;
  };
  // It ends at the first error. Its figures would fill the pipe, and so stall it.
  Child load = Start(
      {"sh", "-c", "exec redis-benchmark -s socket -c 8 -n 2000 -l -t set,get,incr >/dev/null"});
  ASSERT_TRUE(Eventually([&] { return ask({"dbsize"}) == "2\n"; }));

  CycleWithoutGrowth(server.pid(), {server.pid()}, {"--calls"});
  Cycle(server.pid(), {"--calls"}, "300ms");
  EXPECT_GT(Calls()["processCommand"], 0);
  load.Signal(SIGTERM);
  const Outcome loaded = load.Finish();
  EXPECT_EQ(loaded.status, 128 + SIGTERM);
  EXPECT_EQ(loaded.err, "");
  EXPECT_THAT(ask({"info", "stats"}), HasSubstr("total_error_replies:0\r"));
  ask({"shutdown"});
  EXPECT_EQ(server.Finish().status, 0);
}

TEST_P(AttachedServers, NginxFailsNoRequestAndDoesNotGrow) {
  if (IsHeldByYama()) GTEST_SKIP() << "Yama lets only root attach to a forked child";
  if (!Has("/usr/sbin/nginx") || !Has("wrk")) GTEST_SKIP() << "needs nginx and wrk";
  const int port = FreeLoopbackPort();
  std::ofstream(scratch / "nginx.conf") << fmt::format(R"(
      daemon off; worker_processes 2; pid nginx.pid; error_log stderr notice; events {{}}
      http {{
        access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
        uwsgi_temp_path t; scgi_temp_path t;
        server {{ listen 127.0.0.1:{}; location / {{ return 200 "hello"; }} }}
      }})",
                                                       port);
  Child server =
      Start({"/usr/sbin/nginx", "-e", "stderr", "-p", scratch.path(), "-c", "nginx.conf"});
  std::vector<int> workers;
  const auto list_workers = [&] {
    const std::string children =
        ProcFile(server.pid(), fmt::format("task/{}/children", server.pid()));
    std::vector<int> pids;
    for (const std::string_view word : Split(Trim(children), ' '))
      pids.push_back(ParseInteger<int>(word).value_or(0));
    return pids;
  };
  ASSERT_TRUE(Eventually([&] {
    workers = list_workers();
    return workers.size() == 2 && std::ranges::all_of(workers, [](int pid) {
             return ProcFile(pid, "cmdline").starts_with("nginx: worker");
           });
  }));
  Child load = Start(
      {"wrk", "-t1", "-c8", "-d1h", "--timeout", "30s", fmt::format("http://127.0.0.1:{}/", port)});

  CycleWithoutGrowth(server.pid(), {server.pid(), workers[0], workers[1]}, {"--calls"});
  Cycle(server.pid(), {"--calls"}, "300ms");
  EXPECT_GT(Calls()["ngx_http_finalize_request"], 0);
  EXPECT_EQ(GapCount("unfollowed_tasks"), 0);
  load.Signal(SIGINT);
  const std::string summary = load.Finish().out;
  EXPECT_THAT(summary, HasSubstr("requests in"));
  EXPECT_THAT(summary, Not(HasSubstr("Socket errors")));
  EXPECT_THAT(summary, Not(HasSubstr("Non-2xx")));
  EXPECT_EQ(list_workers(), workers);
  server.Signal(SIGTERM);
  EXPECT_EQ(server.Finish().status, 0);
}

}  // namespace
}  // namespace weft::testing
