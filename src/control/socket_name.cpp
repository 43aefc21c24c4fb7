#include "control/socket_name.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "base/text.h"

namespace weft {
namespace {

constexpr size_t kMostRoots = 8;  // of seven digits each, they fit in sun_path

}  // namespace

std::string SocketName::Text() const {
  const std::span<const int> first(roots.data(), std::min(roots.size(), kMostRoots));
  return fmt::format("weft/{}/{}/{:016x}/{}", uid, pid, token, fmt::join(first, ","));
}

std::optional<SocketName> SocketName::Parse(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, '/');
  if (parts.size() != 5) return std::nullopt;
  SocketName name{ParseInteger<uid_t>(parts[1]).value_or(0),
                  ParseInteger<int>(parts[2]).value_or(0),
                  ParseInteger<uint64_t>(parts[3], 16).value_or(0)};
  for (const std::string_view root : Split(parts[4], ',')) {
    if (const std::optional<int> pid = ParseInteger<int>(root)) name.roots.push_back(*pid);
  }
  if (name.Text() != text) return std::nullopt;
  return name;
}

SocketAddress::SocketAddress(const SocketName& name) {
  const size_t length = name.Text().copy(address.sun_path + 1, sizeof address.sun_path - 1);
  size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
}

std::vector<SocketName> FindSocketNames(std::string_view table) {
  constexpr size_t kFlags = 3;
  constexpr size_t kInode = 6;
  constexpr std::string_view kListening = "00010000";
  std::map<std::string_view, uint64_t> inodes;
  for (std::string_view line : Split(table, '\n')) {
    std::array<std::string_view, 8> columns;
    for (std::string_view& column : columns) column = TakeWord(line);
    if (columns[kFlags] == kListening && columns.back().starts_with('@')) {
      inodes[columns.back().substr(1)] = ParseInteger<uint64_t>(columns[kInode]).value_or(0);
    }
  }
  std::vector<SocketName> names;
  for (const auto& [path, inode] : inodes) {
    if (std::optional<SocketName> name = SocketName::Parse(path)) {
      names.emplace_back(*std::move(name)).inode = inode;
    }
  }
  return names;
}

std::optional<ucred> PeerOf(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer;
}

}  // namespace weft
