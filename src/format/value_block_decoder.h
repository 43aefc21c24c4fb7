#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "format/event.h"
#include "format/field_column.h"
#include "format/gap.h"
#include "format/stream_decoder.h"

namespace weft {

// Reads a values chunk an event at a time. Thousands may be open at once, so it can hold just a
// slice of each column, and ask for the payload again when those are used up.
class ValueBlockDecoder {
 public:
  ValueBlockDecoder(const StreamDecoder& stream, TimeRange time) : stream_(stream), time_(time) {}
  ValueBlockDecoder(const ValueBlockDecoder&) = delete;

  // Keeps enough for one event or more, and not much over `most_bytes`. False if it is malformed.
  bool Load(std::string_view payload, size_t most_bytes);

  enum class Step : uint8_t { kEvent, kNeedsLoad, kEnd, kMalformed };
  Step Advance();

  // Its time lies in `time`. It is valid until the next call of either.
  Event& event() { return event_; }

 private:
  struct Kind {
    KindId id{};
    size_t first_column = 0;
  };

  bool ReadKinds(ByteCursor& in);
  bool ReadEvent(std::vector<ColumnCursor>& columns, uint64_t& time_ns);
  bool KeepSlices(size_t most_bytes);

  const StreamDecoder& stream_;
  TimeRange time_;  // from the last event on
  std::vector<Kind> kinds_;
  std::vector<ColumnCursor> columns_;  // the sequence, the pauses, and then the fields
  std::vector<uint32_t> used_;         // of each column, once its slice is read
  std::string slices_;
  uint64_t next_event_ = 0;
  uint64_t slices_end_ = 0;  // the first event that they lack
  uint64_t event_count_ = UINT64_MAX;
  std::vector<Value> values_;
  Event event_;
};

}  // namespace weft
