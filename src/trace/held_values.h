// Keeps the arguments and results of one thread's calls until a filter has decided on those calls.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <vector>

#include "format/call_event.h"
#include "trace/site_table.h"

namespace weft {

class HeldValues {
 public:
  HeldValues(const SiteTable& sites, uint64_t min_time_ns)
      : sites_(sites), min_time_ns_(min_time_ns) {}

  // Takes a batch before the filter does. Returns the records that are not of calls.
  std::span<const uint64_t> Hold(std::span<const uint64_t> records,
                                 std::span<const CallEvent> events);

  // The records of the events that have passed, each at its event's time.
  std::span<const uint64_t> Release(std::span<const CallEvent> kept);

  // The filter has decided on all that it can by then.
  void Forget(uint64_t time_ns);

  void NoteLoss() { waiting_.clear(); }
  bool empty() const { return held_.empty(); }

 private:
  using Record = std::vector<uint64_t>;
  using Call = std::pair<uint32_t, CallEdge>;  // its stack pointer, and which end

  void Match(const CallEvent& event);

  const SiteTable& sites_;
  uint64_t min_time_ns_;
  absl::flat_hash_map<Call, Record> waiting_;  // for their events
  absl::btree_multimap<std::pair<uint64_t, Call>, Record> held_;
  absl::flat_hash_map<uint32_t, uint64_t> entered_ns_;  // of held entries, by stack pointer
  std::vector<uint64_t> others_;
  std::vector<uint64_t> released_;
};

}  // namespace weft
