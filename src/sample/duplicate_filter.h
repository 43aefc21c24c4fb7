#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace weft {

// Attaching races with the target: a thread may inherit an event and be given its own as well.
// When two events of one slot report from the same thread and CPU, the later one (ids only grow)
// was opened on a thread that already had the earlier, as has every thread that inherits it. So
// the later event is redundant everywhere.
class DuplicateFilter {
 public:
  // Returns the redundant event, if this sighting proves one.
  std::optional<uint64_t> Observe(int tid, uint32_t cpu, size_t slot, uint64_t event_id) {
    std::vector<Sighting>& sightings = by_thread_[tid];
    for (Sighting& first : sightings) {
      if (first.cpu != cpu || first.slot != slot) continue;
      if (first.event_id == event_id) return std::nullopt;
      const uint64_t later = std::max(first.event_id, event_id);
      first.event_id = std::min(first.event_id, event_id);
      return later;
    }
    sightings.push_back({cpu, slot, event_id});
    return std::nullopt;
  }

  // The next thread with this tid is another one.
  void Forget(int tid) { by_thread_.erase(tid); }
  void ForgetAll() { by_thread_.clear(); }

 private:
  struct Sighting {
    uint32_t cpu;
    size_t slot;
    uint64_t event_id;
  };

  absl::flat_hash_map<int, std::vector<Sighting>> by_thread_;
};

}  // namespace weft
