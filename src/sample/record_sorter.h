#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "sample/kernel_record.h"

namespace weft {

// Puts the records of all CPUs in time order: a mapping made on one must precede its sample on
// another.
class RecordSorter {
 public:
  void Add(std::vector<KernelRecord> records) {
    held_.insert(held_.end(), std::make_move_iterator(records.begin()),
                 std::make_move_iterator(records.end()));
  }

  // Consumes the records before `watermark_ns`. One that came too late for an earlier call takes
  // that call's watermark as its time, so that time never runs backwards.
  template <typename Consume>
  void Release(uint64_t watermark_ns, Consume consume) {
    order_.clear();
    for (KernelRecord& record : held_) order_.push_back(&record);
    std::ranges::stable_sort(order_, {}, &KernelRecord::time_ns);
    std::vector<KernelRecord> later;
    for (KernelRecord* record : order_) {
      if (record->time_ns >= watermark_ns) {
        later.push_back(std::move(*record));
        continue;
      }
      record->time_ns = std::max(record->time_ns, released_ns_);
      consume(*record);
    }
    held_ = std::move(later);
    released_ns_ = std::max(released_ns_, watermark_ns);
  }

 private:
  std::vector<KernelRecord> held_;
  std::vector<KernelRecord*> order_;
  uint64_t released_ns_ = 0;
};

}  // namespace weft
