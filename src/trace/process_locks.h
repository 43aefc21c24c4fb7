#pragma once

#include <condition_variable>
#include <mutex>
#include <set>
#include <vector>

namespace weft {

// Lets one thread of weft's at a time work on a process.
class ProcessLocks {
 public:
  class Lock {
   public:
    Lock(ProcessLocks& locks, int pid) : locks_(locks), pid_(pid) {
      std::unique_lock lock(locks.mutex_);
      locks.released_.wait(lock, [&] { return !locks.held_.contains(pid); });
      locks.held_.insert(pid);
    }
    Lock(const Lock&) = delete;
    ~Lock() {
      const std::lock_guard lock(locks_.mutex_);
      locks_.held_.erase(pid_);
      locks_.released_.notify_all();
    }

   private:
    ProcessLocks& locks_;
    int pid_;
  };

  std::vector<int> Held() {
    const std::lock_guard lock(mutex_);
    return {held_.begin(), held_.end()};
  }

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  std::set<int> held_;
};

}  // namespace weft
