#include "process/cgroup.h"

#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>

#include <filesystem>

#include "base/files.h"
#include "base/text.h"

namespace weft {
namespace {

bool IsCgroup(const std::string& directory) {
  struct statfs filesystem{};
  return statfs((directory + "/.").c_str(), &filesystem) == 0 &&
         (filesystem.f_type == CGROUP2_SUPER_MAGIC || filesystem.f_type == CGROUP_SUPER_MAGIC);
}

// The hierarchy that perf events use: version 1's perf_event if it is mounted, else version 2.
std::string PerfHierarchy() {
  std::string root;
  FILE* mounts = setmntent("/proc/self/mounts", "re");
  if (mounts == nullptr) return root;
  while (const mntent* mount = getmntent(mounts)) {
    const std::string_view type = mount->mnt_type;
    if ((type == "cgroup2" && root.empty()) ||
        (type == "cgroup" && hasmntopt(mount, "perf_event") != nullptr)) {
      root = mount->mnt_dir;
    }
  }
  endmntent(mounts);
  return root;
}

void AddProcesses(const std::string& directory, std::vector<int>& pids) {
  const std::string list = ReadFile(directory + "/cgroup.procs").value_or("");
  std::string_view rest = list;
  while (const auto pid = ParseInteger<int>(TakeWord(rest))) pids.push_back(*pid);
}

}  // namespace

Result<std::string> FindCgroup(const std::string& name) {
  if (IsCgroup(name)) return name;
  const std::string root = PerfHierarchy();
  if (root.empty()) return Failure("no cgroup file system is mounted; record with --pid instead");
  std::string directory = root + (name.starts_with('/') ? "" : "/") + name;
  if (IsCgroup(directory)) return directory;
  return Failure("there is no cgroup {}; name a directory under {}, as /proc/PID/cgroup does", name,
                 root);
}

std::vector<int> ListCgroupProcesses(const std::string& directory) {
  namespace fs = std::filesystem;
  std::vector<int> pids;
  AddProcesses(directory, pids);
  std::error_code error;
  for (fs::recursive_directory_iterator at(directory, error), end; at != end; at.increment(error)) {
    if (at->is_directory(error)) AddProcesses(at->path(), pids);
  }
  return pids;
}

}  // namespace weft
