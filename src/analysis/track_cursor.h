#pragma once

#include <future>
#include <memory>
#include <optional>
#include <span>

#include "format/reader.h"

namespace weft {

// Reads one thread's events and marks in order, a block at a time.
class TrackCursor {
 public:
  // Events, or else a mark, or else the track's end.
  struct Piece {
    bool at_end() const { return events.empty() && !mark; }

    std::span<const CallEvent> events;
    std::optional<ThreadMark> mark;
    uint64_t time_ns = 0;  // of its end
  };

  // A block that is damaged, or begins after `to_ns`, stands as lost events.
  TrackCursor(Reader& reader, const CallTrack& track, uint64_t to_ns = UINT64_MAX)
      : reader_(reader), track_(track), to_ns_(to_ns) {}

  // Another, with no limit, from the start of the block that this one last read.
  TrackCursor FromThisBlock() const;

  // Lets it decompress large blocks ahead, on another thread. After Next, nothing else may use the
  // reader's calls or gaps until Settle is called or it is destroyed.
  void ReadAhead() { reads_ahead_ = true; }
  void Settle() const;

  // Its events are valid until the next call, on any cursor of this thread.
  Piece Next();

  // No later piece is earlier than this.
  uint64_t next_time_ns() const;

  size_t blocks_read() const { return next_block_; }
  size_t MemorySize() const { return block_ ? block_->MemorySize() : 0; }

 private:
  static constexpr size_t kBatch = 512;

  void ReadBlock(const CallTrack::Block& place);

  Reader& reader_;
  const CallTrack& track_;
  uint64_t to_ns_;
  std::unique_ptr<CallBlockDecoder> block_;
  std::future<std::unique_ptr<CallBlockDecoder>> block_ahead_;
  bool reads_ahead_ = false;
  size_t next_block_ = 0;
};

}  // namespace weft
