#include "jit/perf_map_file.h"

#include <fcntl.h>

#include <algorithm>

#include "base/files.h"
#include "base/status.h"

namespace weft {

UniqueFd OpenPerfMapFile(int directory, const std::string& name) {
  return ReopenRegular(UniqueFd(openat(directory, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)));
}

std::string ExplainUnopenedPerfMap() {
  if (errno == ENOENT || errno == ENOTDIR) return "";
  return errno == EINVAL || errno == EISDIR ? "is not a regular file"
                                            : "cannot be read: " + ErrnoText();
}

std::string ExplainUntrustedPerfMap(uid_t owner, std::span<const uid_t> users) {
  if (owner == 0 || owner == geteuid() || std::ranges::count(users, owner) != 0) return "";
  return fmt::format("belongs to another user ({})", owner);
}

}  // namespace weft
