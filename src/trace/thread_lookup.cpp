#include "trace/thread_lookup.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "inject/earlier_runtime.h"
#include "process/procfs.h"

namespace weft {
namespace {

// The last of its ids is the one that it knows itself by.
bool IsKnownInsideAs(int tid, int inner_id) {
  const std::string field = ReadStatusField(tid, "NSpid");
  const std::vector<std::string_view> ids = Split(Trim(field), '\t');
  return ids.size() > 1 && ParseInteger<int>(ids.back()) == inner_id;
}

}  // namespace

bool MapsArea(const MemoryMap& map, const TraceArea& area) {
  return std::ranges::any_of(map.ranges(), [&](const MappedRange& range) {
    return range.inode == area.inode() && IsTraceArea(range);
  });
}

std::optional<int> ThreadFinder::Search(const ThreadIdentity& identity) const {
  for (const int pid : ListProcesses() | std::views::reverse) {
    if (!IsKnownInsideAs(pid, identity.pid) || !MapsArea(MemoryMap::Of(pid), area_)) continue;
    const Result<ProcessMemory> memory = ProcessMemory::Open(pid);
    if (!memory.ok() ||
        memory->ReadValue<uint64_t>(runtime_.base + kRuntimeCodeSize) == identity.cookie) {
      return pid;
    }
  }
  return std::nullopt;
}

std::optional<int> ThreadFinder::FindProcess(const ThreadIdentity& identity) {
  if (identity.in_other_namespace == 0) return identity.pid;
  const std::lock_guard lock(mutex_);
  int& pid = outer_pids_[{identity.pid, identity.cookie}];
  if (pid == 0 || !IsKnownInsideAs(pid, identity.pid)) pid = Search(identity).value_or(pid);
  return pid == 0 ? std::nullopt : std::optional(pid);
}

std::optional<ThreadIds> ThreadFinder::FindThread(const ThreadIdentity& identity) {
  const std::optional<int> pid = identity.tid > 0 ? FindProcess(identity) : std::nullopt;
  if (!pid) return std::nullopt;
  if (identity.in_other_namespace == 0) return ThreadIds{*pid, identity.tid};
  // The newest are the likeliest.
  for (const int tid : ListThreads(*pid) | std::views::reverse) {
    if (IsKnownInsideAs(tid, identity.tid)) return ThreadIds{*pid, tid};
  }
  return std::nullopt;
}

}  // namespace weft
