// The payload of a values chunk: a stretch of one thread's markers, or other events of value sites.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <string>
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

// Makes one block.
class ValueBlockEncoder {
 public:
  static constexpr size_t kMostFields = kMaxColumnsInValueBlock / kMaxKindsInValueBlock;

  explicit ValueBlockEncoder(uint64_t start_ns) : time_{start_ns, start_ns} {}
  ValueBlockEncoder(const ValueBlockEncoder&) = delete;

  // Returns the site's columns. The caller adds a value to each, as the field's type says, and
  // less than 64 KiB in all. Times never go back. Not for one that is full().
  GrowingColumn* Add(uint64_t time_ns, uint32_t site, size_t field_count) {
    Recent& recent = recent_[site % recent_.size()];
    if (recent.site != site) [[unlikely]]
      recent = Find(site, field_count);
    ++events_;
    pauses_.Varint(time_ns - std::exchange(time_.to_ns, time_ns));
    sequence_.Varint(recent.place);
    return recent.fields;
  }

  bool full() const { return allocated_ >= kFullSize; }

  ValueBlock Finish() const;

 private:
  // A column doubles at most once for an event, which keeps a block within its limit.
  static constexpr size_t kFullSize = kMaxValueBlockBytes / 4;

  struct Recent {
    uint64_t site = UINT64_MAX;
    uint64_t place = 0;
    GrowingColumn* fields = nullptr;
  };

  Recent Find(uint32_t site, size_t field_count);

  TimeRange time_;
  uint64_t events_ = 0;
  size_t allocated_ = 0;
  GrowingColumn sequence_{allocated_};
  GrowingColumn pauses_{allocated_};
  std::array<Recent, 16> recent_;
  absl::flat_hash_map<uint32_t, uint32_t> places_;
  std::vector<uint32_t> sites_;
  std::vector<std::vector<GrowingColumn>> fields_;  // by place
};

// The whole payload of the block's chunk. `kinds[i]` is that of `block.sites[i]`.
std::string ValuesPayload(TaskId task, const ValueBlock& block, std::span<const KindId> kinds);

}  // namespace weft
