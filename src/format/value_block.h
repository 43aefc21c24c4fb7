// The payload of a values chunk: a stretch of one thread's markers, or other events of value sites.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "format/event.h"
#include "format/gap.h"
#include "format/growing_column.h"
#include "format/value_columns.h"

namespace weft {

// Encoded and compressed, on any thread. Only its sites are still to be given kinds.
struct ValueBlock {
  TimeRange time;
  uint64_t events = 0;
  std::vector<uint32_t> sites;  // the numbers that its events used, each once
  std::string packed;
};

// Makes one block, from batches of events that are written a column at a time.
class ValueBlockEncoder {
 public:
  static constexpr size_t kMostFields = 256;

  // Notes when each event was, and of which site.
  struct Timeline {
    // Times never go back.
    void Add(uint64_t time_ns, uint32_t place) {
      pauses.Varint(time_ns - std::exchange(pauses.previous, time_ns));
      sequence.Varint(place);
      ++events;
    }

    ColumnPen sequence;
    ColumnPen pauses;
    uint64_t events = 0;
  };

  explicit ValueBlockEncoder(uint64_t start_ns) : time_{start_ns, start_ns} {}

  // The site's place in the block, which it is given if it has none. Not for one that is full().
  uint32_t PlaceOf(uint32_t site, size_t field_count);

  Timeline OpenTimeline(size_t most_events);
  void CloseTimeline(const Timeline& timeline);

  // `write` takes a ColumnPen, adds a value for each new event of that place, and returns the pen.
  template <typename Write>
  void AddValues(uint32_t place, size_t field, size_t most_bytes, Write write) {
    GrowingColumn& column = fields_[place][field];
    size_ += column.Close(write(column.Open(most_bytes)));
  }

  // Until then, it has room for a batch of 1 MiB.
  bool full() const {
    return size_ >= kFullSize || sites_.size() == kMaxKindsInValueBlock ||
           columns_ + kMostFields > kMaxColumnsInValueBlock;
  }

  ValueBlock Finish() const;

 private:
  // It stays in the CPU's cache until it is compressed.
  static constexpr size_t kFullSize = 192 << 10;

  TimeRange time_;
  uint64_t events_ = 0;
  size_t size_ = 0;
  size_t columns_ = 0;
  GrowingColumn sequence_;
  GrowingColumn pauses_;
  absl::flat_hash_map<uint32_t, uint32_t> places_;
  std::vector<uint32_t> sites_;
  std::vector<std::vector<GrowingColumn>> fields_;  // by place
};

// The whole payload of the block's chunk. `kinds[i]` is that of `block.sites[i]`.
std::string ValuesPayload(TaskId task, const ValueBlock& block, std::span<const KindId> kinds);

}  // namespace weft
