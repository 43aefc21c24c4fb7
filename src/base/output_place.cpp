#include "base/output_place.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <filesystem>
#include <random>
#include <ranges>
#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace weft {
namespace {

constexpr int kMostLinksInOutput = 40;  // as in the kernel

// In a user namespace, the system's own files belong to a user who is not root there.
bool IsOfAnotherUser(const struct stat& file) {
  struct stat root{};
  return file.st_uid != 0 && file.st_uid != geteuid() &&
         (stat("/", &root) != 0 || file.st_uid != root.st_uid);
}

bool IsProcDirectory(int directory) {
  struct statfs system{};
  return fstatfs(directory, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

}  // namespace

// Takes one name at a time, and judges each link by the very descriptor that it is then read from.
class PathWalk {
 public:
  // False with errno set, or with an obstacle.
  bool Run(const std::string& path) {
    place_.path_ = path;
    place_.directory_.Reset(open(path.starts_with('/') ? "/" : ".", kDirectory));
    Push(path);
    while (place_.directory_ && !names_.empty()) {
      place_.name_ = std::move(names_.back());
      names_.pop_back();
      place_.is_in_proc_ = IsProcDirectory(place_.directory());
      if (!Step()) return false;
    }
    return static_cast<bool>(place_.directory_);
  }

  OutputPlace& place() { return place_; }
  const std::string& obstacle() const { return obstacle_; }
  bool met_another_user() const { return met_another_user_; }

 private:
  static constexpr int kDirectory = O_PATH | O_DIRECTORY | O_CLOEXEC;

  void Push(std::string_view path) {
    const std::vector<std::string_view> parts = Split(path, '/');
    for (const std::string_view part : parts | std::views::reverse) {
      names_.emplace_back(part.empty() ? "." : part);
    }
  }

  UniqueFd OpenNext() const {
    const int follow = place_.is_in_proc_ ? 0 : O_NOFOLLOW;
    const char* name = place_.name_.c_str();
    // Without O_DIRECTORY, an automounter would not be asked.
    UniqueFd next(openat(place_.directory(), name, kDirectory | follow));
    if (!next) next.Reset(openat(place_.directory(), name, O_PATH | O_CLOEXEC | follow));
    return next;
  }

  bool Step() {
    const bool is_last = names_.empty();
    UniqueFd next = OpenNext();
    struct stat status{};
    if (!next || fstat(next.get(), &status) != 0) return is_last && errno == ENOENT;
    const bool is_anothers = IsOfAnotherUser(status);
    met_another_user_ = met_another_user_ || is_anothers;
    const bool is_link = S_ISLNK(status.st_mode);
    if (is_anothers && !place_.is_in_proc_ && (is_link || S_ISFIFO(status.st_mode))) {
      obstacle_ = is_link ? "symbolic link" : "FIFO";
      return false;
    }
    if (is_link) return Follow(next);
    if (is_last) {
      place_.found_ = status;
    } else {
      place_.directory_ = std::move(next);
    }
    return true;
  }

  bool Follow(const UniqueFd& link) {
    const std::string target = ReadLinkAt(link.get(), "");
    if (target.empty()) return false;
    errno = ELOOP;
    if (++links_ > kMostLinksInOutput) return false;
    if (names_.empty()) {
      place_.path_ = std::filesystem::path(place_.path_).parent_path() / target;
      place_.was_linked_ = true;
    }
    if (target.starts_with('/')) place_.directory_.Reset(open("/", kDirectory));
    Push(target);
    return true;
  }

  OutputPlace place_;
  std::vector<std::string> names_;  // the next is the last
  int links_ = 0;
  std::string obstacle_;
  bool met_another_user_ = false;
};

Result<OutputPlace> OutputPlace::Find(const std::string& path, std::string_view noun) {
  if (path.empty()) return Misuse("the value of -o is empty; name a {}", noun);
  PathWalk walk;
  if (walk.Run(path)) return std::move(walk.place());
  if (walk.obstacle().empty()) {
    return Failure("cannot write {}: {}; choose another {} with -o", path, ErrnoText(), noun);
  }
  return Failure("cannot write {}: {} is another user's {}; name the {} itself with -o", path,
                 Printable(walk.place().name()), walk.obstacle(), noun);
}

std::optional<struct stat> OutputPlace::Look(const std::string& name) const {
  struct stat status{};
  if (fstatat(directory(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return status;
}

UniqueFd OutputPlace::OpenFound(int flags) const {
  const int careful = O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (is_in_proc_ ? 0 : O_NOFOLLOW);
  UniqueFd fd(openat(directory(), name_.c_str(), flags | careful));
  struct stat opened{};
  if (!fd || fstat(fd.get(), &opened) != 0 || fcntl(fd.get(), F_SETFL, flags) != 0) return {};
  // A number can be used again at once.
  const bool is_same = found_ && opened.st_dev == found_->st_dev &&
                       opened.st_ino == found_->st_ino && opened.st_uid == found_->st_uid &&
                       (opened.st_mode & S_IFMT) == (found_->st_mode & S_IFMT);
  if (is_same) return fd;
  errno = ESTALE;
  return {};
}

UniqueFd OutputPlace::Create(const std::string& name, mode_t mode) const {
  return UniqueFd(openat(directory(), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
}

bool OutputPlace::Rename(const std::string& from, const std::string& to) const {
  return renameat(directory(), from.c_str(), directory(), to.c_str()) == 0;
}

void OutputPlace::Remove(const std::string& name) const {
  const int saved = errno;
  unlinkat(directory(), name.c_str(), 0);
  errno = saved;
}

std::string TemporaryName() {
  std::random_device random;
  return fmt::format(".weft-{:08x}{:08x}", random(), random());
}

bool IsInOthersHands(const std::string& path) {
  std::error_code ignored;
  PathWalk walk;
  walk.Run(std::filesystem::absolute(path, ignored));
  return walk.met_another_user();
}

}  // namespace weft
