#include "control/client.h"

#include <poll.h>

#include <array>

#include "base/clock.h"
#include "process/procfs.h"

namespace weft {
namespace {

constexpr int kWaitStepMs = 100;
constexpr size_t kLongestReply = 256 << 20;
constexpr uint64_t kPatienceWithStopped = kSecond;

class Patience {
 public:
  Patience(int pid, uint64_t deadline_ns) : pid_(pid), deadline_ns_(deadline_ns) {}

  Status Check() {
    const std::string state = ReadStatusField(pid_, "State");
    const bool stopped = state.find("(stopped)") != std::string::npos ||
                         state.find("(tracing stop)") != std::string::npos;
    if (!stopped) ran_ns_ = NowNs();
    if (NowNs() < deadline_ns_ && NowNs() < ran_ns_ + kPatienceWithStopped) return Ok();
    if (stopped) {
      return Failure(
          "timed out waiting for the recorder, pid {0}, which is stopped; continue it with kill "
          "-CONT {0}, and ask again",
          pid_);
    }
    return Failure(
        "timed out waiting for the recorder, pid {}, which finishes a change only if it has begun "
        "it; ask again, with a longer --timeout",
        pid_);
  }

 private:
  int pid_;
  uint64_t deadline_ns_;
  uint64_t ran_ns_ = NowNs();
};

Result<std::string> Exchange(int socket, std::string_view unsent, Patience patience) {
  std::string received;
  std::array<char, 64 << 10> buffer;
  while (received.size() <= kLongestReply) {
    pollfd watched{.fd = socket,
                   .events = static_cast<short>(unsent.empty() ? POLLIN : POLLIN | POLLOUT)};
    poll(&watched, 1, kWaitStepMs);
    if (!unsent.empty()) {
      // A recorder that refuses has closed its end, and its reason is still there to be read.
      const ssize_t sent = send(socket, unsent.data(), unsent.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      unsent.remove_prefix(std::max<ssize_t>(sent, 0));
    }
    const ssize_t size = recv(socket, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) break;
    if (size > 0) received.append(buffer.data(), size);
    if (Status waits = patience.Check(); !waits.ok() && !DecodeReply(received)) return waits;
  }
  return received;
}

}  // namespace

Result<UniqueFd> ConnectToRecorder(const SocketName& name, uint64_t deadline_ns) {
  // Only a connect that blocks gets its turn in a flood.
  const int mode = NowNs() < deadline_ns ? 0 : SOCK_NONBLOCK;
  UniqueFd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | mode, 0));
  if (!connection) return Failure("cannot make a socket: {}; check `ulimit -n`", ErrnoText());
  const timeval step{.tv_usec = kWaitStepMs * 1000L};
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &step, sizeof step);
  const SocketAddress address(name);
  Patience patience(name.pid, deadline_ns);
  while (connect(connection.get(), address.get(), address.size) != 0) {
    if (errno != EAGAIN && errno != EINTR) return UniqueFd();
    WEFT_TRY(patience.Check());
  }
  const std::optional<ucred> peer = PeerOf(connection.get());
  if (!peer || peer->uid != name.uid || peer->pid != name.pid) return UniqueFd();
  return connection;
}

Result<ControlReply> AskRecorder(const SocketName& name, const ControlRequest& request,
                                 uint64_t deadline_ns) {
  WEFT_ASSIGN(const UniqueFd connection, ConnectToRecorder(name, deadline_ns));
  std::string bytes;
  if (connection) {
    WEFT_ASSIGN(bytes, Exchange(connection.get(), EncodeRequest(request), {name.pid, deadline_ns}));
  }
  if (bytes.empty()) {
    return Failure("the recorder, pid {}, ended without an answer; read its file with weft info",
                   name.pid);
  }
  return DecodeReply(bytes).value_or(
      Failure("the answer of the recorder, pid {}, cannot be read; use the weft ctl of its version",
              name.pid));
}

}  // namespace weft
