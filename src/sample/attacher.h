#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "base/status.h"
#include "format/gap.h"
#include "sample/perf_event.h"

namespace weft {

// Gives every thread of some running processes its events, without stopping any. From then on the
// kernel hands them down; the work here is the threads that are being born meanwhile.
//
// A FORK record alone does not prove that the child inherited: the clone may have begun before its
// parent was attached. But a thread clones once at a time, so its second FORK record does, and so
// does any from a thread that inherited. Scans shortly after the start attach to the rest.
class Attacher {
 public:
  struct Hooks {
    std::function<int(int tid)> open_events;  // returns an errno, or zero
    std::function<void(int pid)> attached;    // some threads of it just were
    std::function<void(const Gap&)> note_gap;
  };

  Attacher(std::vector<int> pids, bool with_descendants, Purpose purpose, Hooks hooks);

  Status Start();

  // Records come in time order, and `watermark_ns` says how far they have come.
  void OnFork(int parent_tid, int pid, int tid, uint64_t time_ns);
  void Advance(uint64_t watermark_ns);

 private:
  struct Thread {
    int pid;
    int tid;
  };
  struct Coverage {
    uint64_t since_ns = 0;
    bool may_be_cloning = false;
  };

  std::vector<Thread> ListUncovered();
  void AttachUntilStable();
  void Attach(const std::vector<Thread>& threads);
  void NoteRefusal(const Thread& thread, int error);

  const std::vector<int> roots_;
  const bool with_descendants_;
  const Purpose purpose_;
  Hooks hooks_;
  Status failure_;
  bool started_ = false;
  absl::flat_hash_set<int> processes_;
  absl::flat_hash_map<int, Coverage> covered_;
  absl::flat_hash_set<int> announced_;
  std::vector<Thread> doubtful_;
  uint64_t listed_ns_ = 0;
  size_t scans_done_ = 0;
};

}  // namespace weft
