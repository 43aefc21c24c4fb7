#include "inject/exec_privilege.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include <climits>

#include "base/files.h"
#include "base/text.h"
#include "process/procfs.h"
#include "process/task_roots.h"

namespace weft {
namespace {

// The same file, as weft can reach it. An absolute link in a container leads to its own files.
UniqueFd AsSeenBy(int tid, int directory, const std::string& path) {
  if (path.starts_with('/')) {
    const std::shared_ptr<const RootDirectory> root = RootOfTask(tid);
    return root ? root->Find(path) : UniqueFd();
  }
  std::string route = directory == AT_FDCWD ? fmt::format("/proc/{}/cwd", tid)
                                            : fmt::format("/proc/{}/fd/{}", tid, directory);
  if (!path.empty()) route += "/" + path;
  return UniqueFd(open(route.c_str(), O_PATH | O_CLOEXEC));
}

// A script's own mode counts for nothing.
UniqueFd FileThatRuns(int tid, UniqueFd file) {
  const std::string start = ReadAt(OpenRegularFile(RouteTo(file.get())).get(), 0, 256);
  if (!start.starts_with("#!")) return file;
  std::string_view line = std::string_view(start).substr(2);
  return AsSeenBy(tid, AT_FDCWD, std::string(TakeWord(line)));
}

bool GivesPrivileges(int tid, const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return false;
  const bool sets_user = (file.st_mode & S_ISUID) != 0;
  const bool sets_group = (file.st_mode & (S_ISGID | S_IXGRP)) == (S_ISGID | S_IXGRP);
  const bool has_capabilities = getxattr(path.c_str(), "security.capability", nullptr, 0) > 0;
  if (!sets_user && !sets_group && !has_capabilities) return false;

  struct statvfs mount{};
  if ((statvfs(path.c_str(), &mount) == 0 && (mount.f_flag & ST_NOSUID) != 0) ||
      ReadStatusNumber(tid, "NoNewPrivs") == 1) {
    return false;
  }
  const std::optional<int64_t> user = ReadStatusNumber(tid, "Uid");
  return (sets_user && user != file.st_uid) ||
         (sets_group && ReadStatusNumber(tid, "Gid") != file.st_gid) ||
         (has_capabilities && user != 0);
}

}  // namespace

std::optional<std::string> PrivilegedProgram(int tid, const ProcessMemory& memory,
                                             const SystemCall& exec) {
  const bool has_directory = exec.number == SYS_execveat;
  std::string path = memory.Read(exec.arguments[has_directory ? 1 : 0], PATH_MAX);
  path.resize(std::min(path.size(), path.find('\0')));
  const int directory = has_directory ? static_cast<int>(exec.arguments[0]) : AT_FDCWD;
  const UniqueFd file = FileThatRuns(tid, AsSeenBy(tid, directory, path));
  if (!GivesPrivileges(tid, RouteTo(file.get()))) return std::nullopt;
  return path;
}

}  // namespace weft
