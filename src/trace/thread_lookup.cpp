#include "trace/thread_lookup.h"

#include <ranges>

#include "base/text.h"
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

bool MapsArea(int tid, const TraceArea& area) {
  const std::string maps = ReadMaps(tid);
  for (std::string_view line : Split(maps, '\n')) {
    for (int skipped = 0; skipped < 4; ++skipped) TakeWord(line);
    if (ParseInteger<uint64_t>(TakeWord(line)) == area.inode() && TakeWord(line) == "/memfd:weft") {
      return true;
    }
  }
  return false;
}

std::optional<int> ThreadFinder::Search(int inner_pid) {
  for (const int pid : ListProcesses() | std::views::reverse) {
    if (IsKnownInsideAs(pid, inner_pid) && MapsArea(pid, area_)) return pid;
  }
  return std::nullopt;
}

std::optional<int> ThreadFinder::FindProcess(const ThreadIdentity& identity) {
  if (identity.in_other_namespace == 0) return identity.pid;
  const std::lock_guard lock(mutex_);
  int& pid = outer_pids_[identity.pid];
  if (pid == 0 || !IsKnownInsideAs(pid, identity.pid)) pid = Search(identity.pid).value_or(pid);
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
