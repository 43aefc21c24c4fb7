// A recorder listens at @weft/UID/PID/TOKEN/ROOT,... in the abstract namespace, which leaves no
// file behind. The token is random, so that nobody can take the name first. The rest saves a client
// from asking every recorder, but anyone can bind any name: only SO_PEERCRED is proof.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

struct SocketName {
  uid_t uid = 0;
  int pid = 0;
  uint64_t token = 0;
  std::vector<int> roots;  // the first few processes of its target
  uint64_t inode = 0;      // no part of the text

  std::string Text() const;
  static std::optional<SocketName> Parse(std::string_view text);

  bool operator==(const SocketName&) const = default;
};

struct SocketAddress {
  explicit SocketAddress(const SocketName& name);
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size = 0;
};

// The listening ones in the text of /proc/net/unix, each once.
std::vector<SocketName> FindSocketNames(std::string_view table);

std::optional<ucred> PeerOf(int socket);

}  // namespace weft
