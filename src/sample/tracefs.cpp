#include "sample/tracefs.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <algorithm>
#include <thread>

#include "base/files.h"
#include "base/text.h"
#include "process/confinement.h"
#include "process/mounts.h"
#include "process/procfs.h"

namespace weft {
namespace {

UniqueFd OpenTracefsRoot(const std::string& path) {
  UniqueFd root(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct statfs about{};
  // Another mount may cover it.
  if (root && (fstatfs(root.get(), &about) != 0 || about.f_type != TRACEFS_MAGIC)) root.Reset();
  return root;
}

bool IsWritableMount(const UniqueFd& root) {
  struct statvfs about{};
  return fstatvfs(root.get(), &about) == 0 && (about.f_flag & ST_RDONLY) == 0;
}

// From the table, as merely looking into debugfs's `tracing` would mount it for everyone.
UniqueFd OpenMountedTracefs() {
  UniqueFd found;
  for (const std::string& path : MountPointsOf("tracefs")) {
    if (UniqueFd root = OpenTracefsRoot(path)) found = std::move(root);
    if (found && IsWritableMount(found)) break;
  }
  return found;
}

// Asked first, because a service's seccomp filter may kill a process that merely tries.
bool FilterKillsForMounting() {
  static const bool kills = SeccompKillsFor(SYS_mount) || SeccompKillsFor(SYS_unshare, CLONE_NEWNS);
  return kills;
}

// The namespace ends with its one thread, and the descriptor then holds the mount alone.
UniqueFd MountTracefsUnseen() {
  UniqueFd root;
  int error = 0;
  std::thread([&] {
    // Any directory would do, and this one is sure to exist.
    const char* const place = "/proc";
    if (unshare(CLONE_NEWNS) == 0 &&
        mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
        mount("tracefs", place, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) == 0) {
      root = OpenTracefsRoot(place);
    }
    error = errno;
  }).join();
  errno = error;
  return root;
}

}  // namespace

Result<Tracefs> Tracefs::Open() {
  UniqueFd mounted = OpenMountedTracefs();
  if (mounted && IsWritableMount(mounted)) return Tracefs(std::move(mounted));
  const bool is_capable = HasCapability(CAP_SYS_ADMIN);
  const bool may_mount = is_capable && !FilterKillsForMounting();
  if (UniqueFd own = may_mount ? MountTracefsUnseen() : UniqueFd()) return Tracefs(std::move(own));
  if (mounted) return Tracefs(std::move(mounted));
  if (is_capable && !may_mount) {
    return Failure(
        "tracefs is not mounted, and weft's seccomp filter forbids mounting it; run: mount -t "
        "tracefs tracefs /sys/kernel/tracing, or add @mount to SystemCallFilter= in a systemd "
        "unit");
  }
  if (!is_capable) {
    return Failure("this user may not use tracefs; run as root{}",
                   geteuid() == 0 ? " with CAP_SYS_ADMIN, as docker run --privileged does" : "");
  }
  if (errno == ENODEV) {
    return Failure("this kernel has no tracefs; use one that was built with CONFIG_FTRACE");
  }
  return Failure(
      "tracefs cannot be mounted ({}); run: mount -t tracefs tracefs /sys/kernel/tracing",
      ErrnoText());
}

std::string Tracefs::PathOf(std::string_view file) const {
  return fmt::format("{}/{}", RouteTo(root_.get()), file);
}

Result<std::vector<std::string>> Tracefs::ListEvents() const {
  const std::optional<std::string> text = ReadFile(PathOf("available_events"));
  if (!text) return Failure("tracefs does not list its events ({}); run as root", ErrnoText());
  std::vector<std::string> events;
  for (const std::string_view line : Split(*text, '\n')) {
    if (!line.empty()) events.emplace_back(line);
  }
  std::ranges::sort(events);
  return events;
}

Result<TraceFormat> Tracefs::ReadFormat(std::string_view event) const {
  std::string directory(event);
  std::ranges::replace(directory, ':', '/');
  const std::optional<std::string> text = ReadFile(PathOf("events/" + directory + "/format"));
  if (!text) return Failure("tracefs does not describe {} ({}); run as root", event, ErrnoText());
  std::optional<TraceFormat> format = ParseTraceFormat(*text);
  if (format) return *std::move(format);
  return Failure("tracefs describes {} in a way that weft does not know; leave it out", event);
}

}  // namespace weft
