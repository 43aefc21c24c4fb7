// Reads one thread's ring, for as long as that thread has it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "format/call_event.h"
#include "rings/tick_clock.h"
#include "rings/value_record.h"
#include "runtime/shared_area.h"

namespace weft {

class CallRing {
 public:
  CallRing(RingHeader& header, uint64_t size);

  struct Moment {
    TickLine line;
    uint64_t ticks = 0;
    bool writer_is_gone = false;
  };

  struct Batch {
    size_t count = 0;
    size_t value_words = 0;
    bool is_full = false;        // so there may be more
    bool precedes_loss = false;  // the thread dropped events after these
  };

  // Frees the slots that it reads. Each time is later than the one before, and than the last
  // NotBefore: a slow counter gives several events one tick, and only time keeps calls and values
  // in order afterwards. `values` gets the events of value sites, as ValueRecords, and has room for
  // the longest.
  Batch Read(std::span<CallEvent> events, std::span<uint64_t> values, const Moment& now);

  uint64_t NotBefore(uint64_t time_ns) { return latest_ns_ = std::max(latest_ns_, time_ns); }
  uint64_t bytes_read() const { return position_ - start_; }

  // Events whose writing a signal handler interrupted, and which were never seen finished.
  uint64_t unfinished() const { return unfinished_; }

 private:
  // Slots that were passed unfinished. They are taken for one event, until that proves shorter.
  struct Skipped {
    uint64_t position;
    uint64_t end;
  };

  const RingSlot& SlotAt(uint64_t position) const {
    return slots_[(position & (size_ - 1)) / sizeof(RingSlot)];
  }
  std::optional<CallEvent> Finished(uint64_t position, const TickLine& line) const;
  size_t ReadValueRun(std::span<uint64_t> values, uint64_t head, const TickLine& line);
  size_t ReadRun(std::span<CallEvent> events, uint64_t head, const TickLine& line);
  Batch RecoverSkipped(std::span<CallEvent> events, std::span<uint64_t> values,
                       const TickLine& line);
  bool PassUnfinished(uint64_t head, const Moment& now);

  RingHeader& header_;
  const RingSlot* slots_;
  uint64_t size_;
  uint64_t start_;
  uint64_t position_;
  uint64_t earliest_ticks_;
  uint64_t tick_span_ = 0;  // a finished slot's time lies within this of earliest_ticks_
  uint64_t latest_ns_ = 0;
  std::optional<std::pair<uint64_t, uint64_t>> stuck_;  // position and time
  std::vector<Skipped> skipped_;
  uint64_t unfinished_ = 0;
};

}  // namespace weft
