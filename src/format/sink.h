#pragma once

#include <cstdint>
#include <span>

#include "base/status.h"
#include "format/call_block.h"
#include "format/catalog_builder.h"
#include "format/event.h"
#include "format/gap.h"
#include "format/value_block.h"

namespace weft {

// Where a Source puts what it saw. One thread uses it. Times are CLOCK_MONOTONIC.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual CatalogBuilder& definitions() = 0;

  // Events may come in any order, but none before the last watermark.
  virtual void Write(const Event& event) = 0;
  // A task's blocks come in time order, whatever the watermark. `frames[i]` is the frame of the
  // entry of `block.functions[i]`.
  virtual void WriteCalls(TaskId task, const CallBlock& block, std::span<const FrameId> frames) = 0;
  // Likewise. `kinds[i]` is the kind of the events of `block.sites[i]`.
  virtual void WriteValues(TaskId task, const ValueBlock& block, std::span<const KindId> kinds) = 0;
  virtual void NoteGap(const Gap& gap) = 0;

  // Makes all so far outlive the recorder. A failure in an earlier call is returned here.
  virtual Status Flush(uint64_t watermark_ns) = 0;
  virtual Status Close(uint64_t end_ns) = 0;
};

}  // namespace weft
