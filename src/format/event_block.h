// The payload of an events chunk: events stored by column, as deltas.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "format/event.h"
#include "format/gap.h"
#include "format/stream_decoder.h"

namespace weft {

inline constexpr size_t kMaxEventsInBlock = 1 << 20;

class EventBlockEncoder {
 public:
  void Add(const Event& event, const EventKind& kind);

  bool empty() const { return count_ == 0; }
  bool full() const { return count_ >= (1 << 16) || value_bytes_ >= (1 << 20); }
  TimeRange time() const { return time_; }
  std::string Encode() const;

 private:
  struct Column {
    ByteWriter bytes;
    uint64_t previous = 0;
  };

  size_t count_ = 0;
  size_t value_bytes_ = 0;
  TimeRange time_{UINT64_MAX, 0};
  Column kinds_, times_, tasks_, cpus_, stacks_;
  std::map<KindId, std::vector<Column>> fields_;
};

struct EventBlock {
  std::string payload;  // string values point into it
  std::vector<Value> values;
  std::vector<Event> events;  // in time order, with the Catalog's ids

  size_t MemorySize() const {
    return payload.size() + (values.size() * sizeof(Value)) + (events.size() * sizeof(Event));
  }
};

// Null if the payload is malformed, or uses a kind or a field type that is not known.
std::unique_ptr<EventBlock> DecodeEventBlock(std::string payload, const StreamDecoder& stream);

}  // namespace weft
