#include "recorder/live_target.h"

#include <algorithm>
#include <set>

#include "control/discovery.h"
#include "process/cgroup.h"
#include "process/procfs.h"

namespace weft {

bool TargetCovers(const Target& target, const std::vector<Source*>& sources, int pid) {
  switch (target.kind) {
    case Target::Kind::kSystem: return false;
    case Target::Kind::kCgroup:
      return std::ranges::count(ListCgroupProcesses(target.cgroup), pid) != 0;
    case Target::Kind::kThreads:
      return std::ranges::count(ProcessesOfTarget(target, sources), pid) != 0;
    default:
      // The sources hear of a new process a moment after it is born.
      return std::ranges::any_of(LineOfAncestors(pid), [&](int ancestor) {
        return std::ranges::any_of(sources, [&](Source* one) { return one->Covers(ancestor); });
      });
  }
}

std::vector<int> ProcessesOfTarget(const Target& target, const std::vector<Source*>& sources) {
  std::set<int> pids;
  if (target.kind == Target::Kind::kThreads) {
    for (const int tid : target.ids) {
      if (const std::optional<int> pid = ProcessOfThread(tid)) pids.insert(*pid);
    }
  } else if (target.IsTasks()) {
    for (const Source* source : sources) {
      for (const int pid : source->Processes()) pids.insert(pid);
    }
  }
  return {pids.begin(), pids.end()};
}

Result<Target> TargetToJoin(const Target& target, const std::vector<Source*>& sources) {
  if (!target.IsTasks()) return target;
  Target now{.kind = target.kind, .ids = target.ids};
  if (target.kind == Target::Kind::kThreads) {
    std::erase_if(now.ids, [](int tid) { return !IsRunning(tid); });
  } else {
    const std::vector<int> pids = ProcessesOfTarget(target, sources);
    now = {.kind = Target::Kind::kProcesses, .ids = pids};
    std::erase_if(now.ids, [&](int pid) {
      return std::ranges::binary_search(pids, ReadStatusNumber(pid, "PPid").value_or(0));
    });
  }
  if (now.ids.empty()) return Failure("the target has just ended; record it again");
  return now;
}

}  // namespace weft
