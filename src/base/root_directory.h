#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/unique_fd.h"

namespace weft {

// The files as some task sees them, which in a container are not weft's own. For any thread.
// process/task_roots.h finds a task's.
class RootDirectory {
 public:
  // What keeps a root within reach.
  class Hold {
   public:
    virtual ~Hold() = default;
    virtual UniqueFd Open() = 0;  // with O_PATH
    virtual const std::string& place() const = 0;
    virtual bool is_let_go() const = 0;
    virtual bool is_in_own_namespace() const = 0;
  };

  explicit RootDirectory(std::shared_ptr<Hold> hold) : hold_(std::move(hold)) {}

  // As OpenRegularFile. No link, and no "..", leads out of the root.
  UniqueFd OpenRegular(const std::string& path) const;

  // Likewise, but with O_PATH, and of any kind of file.
  UniqueFd Find(const std::string& path) const;

  bool IsOwn() const { return hold_ == nullptr; }
  bool IsLetGo() const;

  // Where chroot has put it in its mount namespace, or empty. Paths in /proc/PID/maps begin there.
  std::string Place() const;

  // The top of its mount namespace.
  std::shared_ptr<const RootDirectory> Top() const;

  // The same root, in which the first few files to be opened can be had again once it is let go.
  std::shared_ptr<const RootDirectory> Remembering() const;

 private:
  std::shared_ptr<Hold> hold_;  // null for weft's own
  bool is_top_ = false;
  size_t most_remembered_ = 0;
  mutable std::mutex mutex_;
  mutable std::map<std::string, UniqueFd> remembered_;
};

}  // namespace weft
