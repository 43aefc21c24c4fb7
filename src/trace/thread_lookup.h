// A traced thread says who it is, in its own pid namespace, and in memory that it can fill with
// anything. These translate and check.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "rings/trace_area.h"

namespace weft {

bool MapsArea(int tid, const TraceArea& area);

struct ThreadIds {
  int pid = 0;
  int tid = 0;
};

// Gives ids in weft's own namespace, or nothing for what has ended. For any thread.
class ThreadFinder {
 public:
  explicit ThreadFinder(const TraceArea& area) : area_(area) {}

  // A process that has ended is still found if it was before.
  std::optional<int> FindProcess(const ThreadIdentity& identity);
  std::optional<ThreadIds> FindThread(const ThreadIdentity& identity);

 private:
  std::optional<int> Search(int inner_pid);

  const TraceArea& area_;
  std::mutex mutex_;
  std::map<int, int> outer_pids_;
};

}  // namespace weft
