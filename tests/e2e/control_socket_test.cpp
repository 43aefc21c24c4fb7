// Who may reach a recorder through its socket, and what a bad client or a false socket can do.
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/files.h"
#include "e2e/control_fixture.h"

namespace weft::testing {
namespace {

using namespace std::string_literals;

// Runs bind or connect on a new socket.
UniqueFd AbstractSocket(const std::string& name, decltype(connect) action, int flags = 0) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size = offsetof(sockaddr_un, sun_path) + 1 + name.copy(address.sun_path + 1, 107);
  UniqueFd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  const timeval patience{.tv_sec = 30};
  setsockopt(fd.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  EXPECT_EQ(action(fd.get(), reinterpret_cast<sockaddr*>(&address), size), 0) << name;
  return fd;
}

std::string ReadToEnd(const UniqueFd& socket) {
  std::string bytes;
  std::array<char, 4096> buffer{};
  for (;;) {
    const ssize_t size = read(socket.get(), buffer.data(), buffer.size());
    if (size <= 0) return bytes;
    bytes.append(buffer.data(), size);
  }
}

class ControlSocket : public AnyUserControlFixture {
 protected:
  uid_t Owner() const { return launch.uid.value_or(geteuid()); }

  // Of this test's own recorder; empty if it has none.
  std::string SocketName() const {
    const std::string table = ReadFile("/proc/net/unix").value_or("");
    const size_t start = table.find(fmt::format("@weft/{}/{}/", Owner(), recorder_pid));
    if (start == std::string::npos) return "";
    return table.substr(start + 1, table.find('\n', start) - start - 1);
  }

  UniqueFd Send(std::string_view bytes) const {
    UniqueFd socket = AbstractSocket(SocketName(), connect);
    send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return socket;
  }

  void ExpectUndisturbed() {
    Do("work 7");
    EXPECT_EQ(Ctl({"status"})["state"], "recording");
    End();
    EXPECT_EQ(Story(), "shop:order=7");
    EXPECT_EQ(Info()["gaps"].size(), 0);
  }

  static constexpr int kStranger = kOrdinaryUid - 1;
  const Argv one_marker = {"--markers=shop:order"};
};
FOR_BOTH_USERS(ControlSocket);

TEST_P(ControlSocket, BadRequestGetsAnError) {
  RecordProgram(one_marker);
  const UniqueFd silent = Send("");
  const UniqueFd stalled = Send("weft-ctl-1\0stop\0"s);
  for (const auto& [request, error] : std::map<std::string, std::string>{
           {"GET / HTTP/1.0\r\n\r\n", "another protocol"},
           {"weft-ctl-1\0\0"s, "no verb"},
           {"weft-ctl-1\0stop\0\0more"s, "follow its end"},
           {"weft-ctl-1\0stop\0now\0\0"s, "KEY=VALUE"},
           {"weft-ctl-1\0stop\0calls=a\0\0"s, "does not know"},
           {"weft-ctl-1\0explode\0\0"s, "does not know 'explode'"},
           {"weft-ctl-1\0enable\0\0"s, "nothing to enable"},
           {"weft-ctl-1\0enable\0colours=red\0\0"s, "does not know '--colours'"},
           {"weft-ctl-1\0enable\0calls=/(/\0\0"s, "regular expression"},
           {"weft-ctl-1\0covers\0\0"s, "names no process"},
           {"weft-ctl-1\0enable\0calls="s + std::string(1 << 20, 'x'), "longer than"}}) {
    EXPECT_THAT(ReadToEnd(Send(request)), HasSubstr(error));
  }
  const UniqueFd cut = Send("weft-ctl-1\0stop"s);
  shutdown(cut.get(), SHUT_WR);
  EXPECT_THAT(ReadToEnd(cut), HasSubstr("cut short"));
  EXPECT_THAT(ReadToEnd(silent), HasSubstr("stalled"));
  EXPECT_THAT(ReadToEnd(stalled), HasSubstr("stalled"));
  ExpectUndisturbed();
}

TEST_P(ControlSocket, CrowdThatNeverSpeaksOrReadsKeepsNobodyOut) {
  RecordProgram(one_marker);
  std::vector<UniqueFd> crowd;
  crowd.reserve(300);
  for (int i = 0; i < 300; ++i) crowd.push_back(Send(i % 2 == 0 ? "" : "weft-ctl-1\0list\0\0"s));
  EXPECT_LT(ListDirectory("/proc/" + recorder_pid + "/fd").size(), 100);
  ExpectUndisturbed();
  EXPECT_THAT(ReadToEnd(crowd.front()), HasSubstr("stalled"));
}

TEST_P(ControlSocket, ClientThatLeavesALongReplyUnreadIsDropped) {
  RecordProgram(one_marker);
  for (const char letter : "abcdefghijkl"s) {
    Ctl({"enable", "--pending", "--markers=" + std::string(60000, letter)});
  }
  const UniqueFd unread = Send("weft-ctl-1\0list\0\0"s);
  const size_t whole_size = ReadToEnd(Send("weft-ctl-1\0list\0\0"s)).size();
  EXPECT_GT(whole_size, 12 * 60000);
  EXPECT_TRUE(Eventually([&] { return send(unread.get(), "", 0, MSG_NOSIGNAL) < 0; }));
  EXPECT_LT(ReadToEnd(unread).size(), whole_size);
  EXPECT_EQ(Do("work 1"), 1);
}

TEST_P(ControlSocket, AdmitsOnlyItsOwnUserAndRoot) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  RecordProgram(one_marker);
  const Launch stranger{.directory = scratch.path(), .uid = kStranger};
  for (const std::string& pid : {recorder_pid, target}) {
    ExpectOneMessage(Child({weft, "ctl", pid, "stop"}, stranger).Finish(), 1, "another user",
                     fmt::format("uid {}", Owner()));
    EXPECT_EQ(Child({weft, "ctl", pid, "status"}, {}).Finish().status, 0);
  }
  ExpectUndisturbed();
}

TEST_P(ControlSocket, FalseSocketsFoolNobody) {
  if (!IsAlone()) GTEST_SKIP() << "needs root, and a network namespace of its own";
  RecordProgram(one_marker);
  const auto name = [&](uid_t uid, const std::string& pid, int token) {
    return fmt::format("weft/{}/{}/{:016x}/{}", uid, pid, token, target);
  };
  const uid_t owner = Owner();
  std::vector<UniqueFd> squatters;
  ASSERT_EQ(seteuid(kStranger), 0);
  for (const std::string& text : {name(owner, recorder_pid, 0), name(0, target, 0),
                                  name(kStranger, std::to_string(getpid()), 0)}) {
    listen(squatters.emplace_back(AbstractSocket(text, bind, SOCK_NONBLOCK)).get(), 64);
  }
  const UniqueFd full = AbstractSocket(name(owner, recorder_pid, 1), bind);
  listen(full.get(), 0);
  const UniqueFd full_as_target = AbstractSocket(name(owner, target, 1), bind);
  listen(full_as_target.get(), 0);
  ASSERT_EQ(seteuid(0), 0);
  const UniqueFd filler = AbstractSocket(name(owner, recorder_pid, 1), connect);
  const UniqueFd other_filler = AbstractSocket(name(owner, target, 1), connect);

  for (const std::string& pid : {recorder_pid, target}) {
    EXPECT_EQ(WeftJson({"ctl", pid, "status"})["recorder_pid"], recorder->pid());
  }
  for (const UniqueFd& squatter : squatters) {
    while (const UniqueFd caller{accept(squatter.get(), nullptr, nullptr)}) {
      EXPECT_EQ(ReadToEnd(caller), "");
    }
  }
}

TEST_P(ControlSocket, StoppedRecorderTimesOutAndDropsTheRequest) {
  RecordProgram(one_marker);
  recorder->Signal(SIGSTOP);
  ExpectOneMessage(TryCtl({"stop"}), 1, "timed out", "kill -CONT " + recorder_pid);
  recorder->Signal(SIGCONT);
  ExpectUndisturbed();
}

TEST_P(ControlSocket, IsTheRecordersAlone) {
  RecordProgram(one_marker);
  EXPECT_THAT(ListDirectory("/proc/" + target + "/fd"),
              ::testing::UnorderedElementsAre("0", "1", "2"));
  EXPECT_NE(SocketName(), "");
  recorder->Signal(SIGKILL);
  recorder->AwaitExit();
  EXPECT_EQ(SocketName(), "");
  if (!IsAlone()) return;
  ExpectOneMessage(Weft({"ctl", target, "status"}), 1, "neither a recorder nor", "weft record");
}

TEST_P(ControlSocket, RecordingGoesOnWithoutOne) {
  launch.before_exec = [] { FailSystemCall(SYS_bind, EACCES); };
  RecordProgram(one_marker);
  Do("work 1");
  EXPECT_THAT(End().err, HasSubstr("weft ctl cannot reach"));
  EXPECT_EQ(Story(), "shop:order=1");
  ExpectOneMessage(Weft({"record", "--paused", "--markers", "--", program}), 125, "no socket", "");
}

TEST_P(ControlSocket, ProcessWithTwoRecordersIsAmbiguous) {
  if (!CanSample()) GTEST_SKIP() << "cannot sample here";
  RecordProgram(one_marker);
  Child second = Start(Recorder({"-o", "second.data", "-p", target}));
  second.AwaitErr("Ctrl-C");
  ExpectOneMessage(Weft({"ctl", target, "stop"}), 1, "several recorders",
                   std::to_string(second.pid()));
  ExpectUndisturbed();
}

}  // namespace
}  // namespace weft::testing
