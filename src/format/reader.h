#pragma once

#include <cstdint>
#include <vector>

#include "format/catalog.h"
#include "format/event.h"
#include "format/gap.h"
#include "format/run.h"

namespace weft {

struct RecordingInfo {
  uint32_t format_version = 0;
  bool complete = true;
  uint64_t size_bytes = 0;
  std::vector<Run> runs;
  GapList gaps;
};

// Yields the events of one input in time order. Times count from the start of the recording.
class Reader {
 public:
  virtual ~Reader() = default;

  virtual const Catalog& catalog() const = 0;

  // Damage can come to light on the way, so this is final only once Next has returned null.
  virtual const RecordingInfo& info() const = 0;

  // Leaves out the events outside `range`. Call it before Next.
  virtual void Restrict(TimeRange range) = 0;

  // Null at the end. The event is valid until the next call.
  virtual const Event* Next() = 0;

  virtual double FractionRead() const = 0;
};

}  // namespace weft
