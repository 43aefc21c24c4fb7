#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace weft {

// Runs each job on a thread of its own. For any thread.
class ThreadGroup {
 public:
  ~ThreadGroup() { Close(); }

  // False once the group is closed, or if no thread can be started.
  bool Start(std::function<void()> job);

  // Interrupts the jobs' waits until all have ended.
  void Close(const std::function<void()>& meanwhile = [] {});
  const std::atomic<bool>& closed() const { return closed_; }

  uint64_t started() const { return started_; }
  bool IsIdle() const { return ended_ == started_; }

 private:
  struct Member {
    std::atomic<bool> ended = false;
    std::jthread thread;
  };

  std::mutex mutex_;
  std::list<Member> members_;
  std::atomic<bool> closed_ = false;
  std::atomic<uint64_t> started_ = 0;
  std::atomic<uint64_t> ended_ = 0;
};

}  // namespace weft
