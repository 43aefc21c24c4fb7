#pragma once

#include <linux/perf_event.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/mapping.h"

namespace weft {

// The reading end of a kernel ring: a control page, then a power of two of data. The kernel
// advances the head, from the ring's CPU; one thread of ours advances the tail.
class PerfRing {
 public:
  explicit PerfRing(Mapping mapping);

  // Calls `consume` with each record, header included. The bytes are valid during the call.
  template <typename Consume>
  void Drain(Consume consume) {
    auto* control = static_cast<perf_event_mmap_page*>(mapping_.data());
    const uint64_t head = std::atomic_ref(control->data_head).load(std::memory_order_acquire);
    was_nearly_full_ |= head - control->data_tail + kLargestRecord > data_.size();
    for (uint64_t tail = control->data_tail; tail != head;) {
      const std::string_view record = RecordAt(tail, head);
      if (!record.empty()) consume(record);
      tail = record.empty() ? head : tail + record.size();
      std::atomic_ref(control->data_tail).store(tail, std::memory_order_release);
    }
  }

  // Whether the kernel may ever have lacked room for a record.
  bool was_nearly_full() const { return was_nearly_full_; }

 private:
  static constexpr uint64_t kLargestRecord = UINT16_MAX;

  // Empty if the header makes no sense.
  std::string_view RecordAt(uint64_t tail, uint64_t head);

  Mapping mapping_;
  std::string_view data_;
  std::string unwrapped_;
  bool was_nearly_full_ = false;
};

}  // namespace weft
