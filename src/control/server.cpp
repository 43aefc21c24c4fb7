#include "control/server.h"

#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/files.h"
#include "base/units.h"
#include "control/socket_name.h"

namespace weft {
namespace {

constexpr int kBacklog = 64;
constexpr size_t kMostClients = 32;
constexpr uint64_t kLongestStall = 2 * kSecond;
constexpr uint64_t kLongestStallInCrowd = 200 * kMillisecond;

// Anyone can connect, so a flood must not keep the recorder's loop from sleeping.
constexpr size_t kMostAcceptedAtOnce = 64;
constexpr uint64_t kRest = 10 * kMillisecond;

uint64_t RandomToken() {
  uint64_t token = 0;
  return getrandom(&token, sizeof token, GRND_NONBLOCK) == sizeof token ? token : NowNs();
}

// In a user namespace, all users from outside appear as one. That one cannot be told from them.
std::optional<uid_t> OwnUser() {
  const uid_t uid = geteuid();
  const std::optional<std::string> map = ReadFile("/proc/self/uid_map");
  const bool maps_all = !map || map->find("4294967295") != std::string::npos;
  if (maps_all || uid != ReadNumberFile("/proc/sys/kernel/overflowuid").value_or(65534)) return uid;
  return std::nullopt;
}

bool WouldBlock() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Result<std::unique_ptr<ControlServer>> ControlServer::Listen(std::vector<int> roots) {
  UniqueFd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const SocketAddress address({geteuid(), getpid(), RandomToken(), std::move(roots)});
  if (!listener || bind(listener.get(), address.get(), address.size) != 0 ||
      listen(listener.get(), kBacklog) != 0) {
    return Failure("weft ctl cannot reach this recorder, which has no socket: {}; allow it one",
                   ErrnoText());
  }
  auto server = std::make_unique<ControlServer>();
  server->listener_ = std::move(listener);
  server->own_user_ = OwnUser();
  return server;
}

ControlServer::~ControlServer() {
  for (Client& client : clients_) {
    client.Dismiss(Failure("the recording has just ended; read it with weft report"));
  }
}

void ControlServer::Watch(std::vector<pollfd>& watched) const {
  if (NowNs() >= resting_until_ns_) watched.push_back({.fd = listener_.get(), .events = POLLIN});
  for (const Client& client : clients_) {
    const bool asks = client.state == Client::State::kAsking;
    watched.push_back(
        {.fd = client.socket.get(), .events = static_cast<short>(asks ? POLLIN : POLLOUT)});
  }
}

void ControlServer::Service(const Handler& handle) {
  using enum Client::State;
  for (Client& client : clients_) {
    if (client.state == kAsking) client.Read();
    if (client.state == kAnswered) client.Write();
    if (client.state != kWaiting && NowNs() > client.since_ns + kLongestStall) {
      client.Dismiss(Failure("the request stalled for {}; send all of it at once",
                             FormatDuration(kLongestStall)));
    }
  }
  clients_.remove_if([](const Client& client) { return client.state == kDone; });
  Accept();
  if (const auto next = std::ranges::find(clients_, kWaiting, &Client::state);
      next != clients_.end()) {
    // One that has given up has told its user that nothing was done.
    if (next->HasLeft()) {
      next->state = kDone;
    } else {
      next->Answer(handle(next->request));
    }
  }
  clients_.remove_if([](const Client& client) { return client.state == kDone; });
}

void ControlServer::Accept() {
  if (NowNs() < resting_until_ns_) return;
  for (; accepted_since_rest_ < kMostAcceptedAtOnce && MakeRoom(); ++accepted_since_rest_) {
    Client client{
        UniqueFd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)),
        NowNs()};
    if (!client.socket && WouldBlock()) return;
    if (!client.socket) break;
    if (Admits(client.socket.get())) {
      clients_.emplace_back(std::move(client)).Read();
    } else {
      client.Dismiss(
          Failure("the recorder, pid {}, belongs to another user; run weft ctl as uid "
                  "{}, who started it{}",
                  getpid(), geteuid(), geteuid() == 0 ? "" : ", or as root"));
    }
  }
  accepted_since_rest_ = 0;
  resting_until_ns_ = NowNs() + kRest;
}

bool ControlServer::MakeRoom() {
  if (clients_.size() < kMostClients) return true;
  const auto stalled = std::ranges::find_if(clients_, [](const Client& client) {
    return client.state != Client::State::kWaiting &&
           NowNs() > client.since_ns + kLongestStallInCrowd;
  });
  if (stalled == clients_.end()) return false;
  stalled->Dismiss(Failure("the request stalled while others waited; send all of it at once"));
  clients_.erase(stalled);
  return true;
}

bool ControlServer::Admits(int socket) const {
  const std::optional<ucred> peer = PeerOf(socket);
  return peer && (peer->uid == 0 || peer->uid == own_user_);
}

void ControlServer::Client::Read() {
  std::array<char, 16 << 10> buffer;
  ssize_t size = 1;
  const size_t before = bytes.size();
  while (size > 0 && bytes.size() <= kLongestRequest) {
    size = recv(socket.get(), buffer.data(), buffer.size(), 0);
    if (size > 0) bytes.append(buffer.data(), size);
  }
  const bool may_go_on = size < 0 && WouldBlock();
  if (may_go_on && bytes.size() == before) return;
  Result<std::optional<ControlRequest>> parsed = ParseRequest(bytes);
  if (!parsed.ok()) return Dismiss(parsed.status());
  if (std::optional<ControlRequest>& whole = *parsed) {
    request = *std::move(whole);
    state = State::kWaiting;
  } else if (!may_go_on) {
    Dismiss(Misuse("the request was cut short; send all of it"));
  }
}

void ControlServer::Client::Answer(const Result<ControlReply>& reply) {
  bytes = EncodeReply(reply);
  state = State::kAnswered;
  since_ns = NowNs();
  Write();
}

void ControlServer::Client::Write() {
  const ssize_t size = send(socket.get(), bytes.data() + sent, bytes.size() - sent, MSG_NOSIGNAL);
  if (size > 0) {
    sent += size;
    since_ns = NowNs();
  }
  if (sent == bytes.size() || (size < 0 && !WouldBlock())) state = State::kDone;
}

// An error is short, so that it fits the socket's buffer at once.
void ControlServer::Client::Dismiss(const Status& why) {
  if (state == State::kAsking || state == State::kWaiting) Answer(why);
  state = State::kDone;
}

bool ControlServer::Client::HasLeft() const {
  pollfd watched{.fd = socket.get()};
  return poll(&watched, 1, 0) == 1;
}

}  // namespace weft
