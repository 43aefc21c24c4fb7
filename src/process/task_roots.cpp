#include "process/task_roots.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <deque>
#include <optional>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"

namespace weft {
namespace {

constexpr uint64_t kRootCheckInterval = 500 * kMillisecond;
constexpr uint64_t kRootGrace = 2 * kSecond;

// The mount namespace, and the directory's device and inode.
using RootIdentity = std::array<uint64_t, 3>;

// `task` is a directory of /proc.
std::optional<RootIdentity> IdentifyRoot(std::string_view task) {
  struct stat root{};
  if (stat(fmt::format("/proc/{}/root", task).c_str(), &root) != 0) return std::nullopt;
  const uint64_t mount_namespace = InodeOf(fmt::format("/proc/{}/ns/mnt", task));
  if (mount_namespace == 0) return std::nullopt;
  return RootIdentity{mount_namespace, root.st_dev, root.st_ino};
}

const RootIdentity& OwnRootIdentity() {
  static const RootIdentity own = IdentifyRoot("self").value_or(RootIdentity{});
  return own;
}

class TaskRootHold final : public RootDirectory::Hold {
 public:
  TaskRootHold(const std::string& task, RootIdentity identity)
      : identity_(identity), place_(ReadLinkAt(AT_FDCWD, "/proc/" + task + "/root")), task_(task) {
    if (place_ == "/") place_.clear();
    // Nothing need be held of what has a path of weft's own.
    if (is_in_own_namespace() && OpenByPath(place_)) return;
    namespace_.Reset(open(fmt::format("/proc/{}/ns/mnt", task).c_str(), O_RDONLY | O_CLOEXEC));
    root_ = OpenByPath("/proc/" + task + "/root");
  }

  const RootIdentity& identity() const { return identity_; }
  const std::string& place() const override { return place_; }
  bool is_let_go() const override { return is_let_go_; }
  bool is_in_own_namespace() const override { return identity_[0] == OwnRootIdentity()[0]; }

  UniqueFd Open() override {
    const std::lock_guard lock(mutex_);
    if (root_) return OpenDirectoryAt(root_.get(), ".");
    if (UniqueFd root = place_.empty() ? UniqueFd() : OpenByPath(place_)) return root;
    UniqueFd root =
        IdentifyRoot(task_) == identity_ ? OpenByPath("/proc/" + task_ + "/root") : UniqueFd();
    if (!root) errno = ESRCH;
    return root;
  }

  void SeenIn(const std::string& task) {
    const std::lock_guard lock(mutex_);
    task_ = task;
    ended_ns_ = 0;
  }

  // Whether the task that was last seen in it has just been found to have left.
  bool LosesItsTask() {
    const std::lock_guard lock(mutex_);
    if (ended_ns_ != 0 || IdentifyRoot(task_) == identity_) return false;
    ended_ns_ = NowNs();
    return true;
  }

  bool EndedBefore(uint64_t time_ns) {
    const std::lock_guard lock(mutex_);
    return ended_ns_ != 0 && ended_ns_ < time_ns;
  }

  void LetGo() {
    const std::lock_guard lock(mutex_);
    is_let_go_ = true;
    root_.Reset();
    namespace_.Reset();
  }

 private:
  UniqueFd OpenByPath(const std::string& path) const {
    UniqueFd root = OpenDirectoryAt(AT_FDCWD, path);
    struct stat status{};
    const bool is_same = root.get() >= 0 && fstat(root.get(), &status) == 0 &&
                         RootIdentity{identity_[0], status.st_dev, status.st_ino} == identity_;
    return is_same ? std::move(root) : UniqueFd();
  }

  const RootIdentity identity_;
  std::string place_;
  std::atomic<bool> is_let_go_ = false;
  std::mutex mutex_;  // guards the rest
  std::string task_;
  uint64_t ended_ns_ = 0;
  UniqueFd namespace_;
  UniqueFd root_;
};

using SharedHold = std::shared_ptr<TaskRootHold>;

// One for the whole of weft, like the descriptors that it bounds.
struct RootHolds {
  static RootHolds& Get() {
    static RootHolds held;
    return held;
  }

  std::deque<SharedHold> Copy() {
    const std::lock_guard lock(mutex);
    return holds;
  }

  std::mutex mutex;
  std::deque<SharedHold> holds;  // the newest first
  std::atomic<uint64_t> checked_ns = 0;
};

// The oldest process of a container is the likeliest to stay.
void FindOtherTasks(std::vector<SharedHold> orphans) {
  if (orphans.empty()) return;
  for (const std::string& task : ListDirectory("/proc")) {
    const auto identity = ParseInteger<int>(task) ? IdentifyRoot(task) : std::nullopt;
    const auto found = std::ranges::find(orphans, identity, &TaskRootHold::identity);
    if (found == orphans.end()) continue;
    (*found)->SeenIn(task);
    orphans.erase(found);
    if (orphans.empty()) return;
  }
}

}  // namespace

std::shared_ptr<const RootDirectory> RootOfTask(int tid) {
  const std::string task = std::to_string(tid);
  const std::optional<RootIdentity> identity = IdentifyRoot(task);
  if (!identity) return nullptr;
  if (*identity == OwnRootIdentity()) return std::make_shared<RootDirectory>(nullptr);

  RootHolds& held = RootHolds::Get();
  const std::lock_guard lock(held.mutex);
  if (const auto known = std::ranges::find(held.holds, *identity, &TaskRootHold::identity);
      known != held.holds.end()) {
    if ((*known)->EndedBefore(UINT64_MAX)) (*known)->SeenIn(task);
    return std::make_shared<RootDirectory>(*known);
  }
  const auto hold = std::make_shared<TaskRootHold>(task, *identity);
  if (!hold->Open()) return nullptr;
  held.holds.push_front(hold);
  if (std::cmp_greater(held.holds.size(), std::min(sysconf(_SC_OPEN_MAX) / 16, 1024L))) {
    held.holds.back()->LetGo();
    held.holds.pop_back();
  }
  return std::make_shared<RootDirectory>(hold);
}

std::vector<std::shared_ptr<const RootDirectory>> HeldRoots() {
  std::vector<std::shared_ptr<const RootDirectory>> roots;
  for (const SharedHold& hold : RootHolds::Get().Copy()) {
    roots.push_back(std::make_shared<RootDirectory>(hold));
  }
  return roots;
}

void LetGoOfEndedRoots(uint64_t settled_ns) {
  RootHolds& held = RootHolds::Get();
  if (settled_ns < held.checked_ns + kRootCheckInterval) return;
  held.checked_ns = settled_ns;
  std::vector<SharedHold> orphans;
  for (const SharedHold& hold : held.Copy()) {
    if (hold->LosesItsTask()) orphans.push_back(hold);
    std::unique_lock lock(held.mutex);
    if (!hold->EndedBefore(settled_ns - std::min(settled_ns, kRootGrace))) continue;
    std::erase(held.holds, hold);
    lock.unlock();  // the kernel takes a while to end a namespace
    hold->LetGo();
  }
  FindOtherTasks(std::move(orphans));
}

}  // namespace weft
