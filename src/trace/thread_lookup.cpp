#include "trace/thread_lookup.h"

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

std::optional<ThreadIds> FindThread(const ThreadIdentity& identity, const TraceArea& area) {
  if (identity.tid <= 0) return std::nullopt;
  if (identity.in_other_namespace == 0) return ThreadIds{identity.pid, identity.tid};
  for (const int pid : ListProcesses()) {
    if (!IsKnownInsideAs(pid, identity.pid) || !MapsArea(pid, area)) continue;
    for (const int tid : ListThreads(pid)) {
      if (IsKnownInsideAs(tid, identity.tid)) return ThreadIds{pid, tid};
    }
  }
  return std::nullopt;
}

}  // namespace weft
