#include "analysis/track_cursor.h"

#include <array>

namespace weft {

TrackCursor TrackCursor::FromThisBlock() const {
  TrackCursor other(reader_, track_);
  other.reads_ahead_ = reads_ahead_;
  other.next_block_ = next_block_ - 1;
  return other;
}

void TrackCursor::Settle() const {
  if (block_ahead_.valid()) block_ahead_.wait();
}

uint64_t TrackCursor::next_time_ns() const {
  if (block_) return block_->time_ns();
  return next_block_ < track_.blocks.size() ? track_.blocks[next_block_].time.from_ns
                                            : track_.end_ns;
}

void TrackCursor::ReadBlock(const CallTrack::Block& place) {
  constexpr size_t kBytesWorthAThread = 256 << 10;
  block_ = block_ahead_.valid() ? block_ahead_.get() : reader_.ReadCalls(place);
  if (reads_ahead_ && block_ && block_->MemorySize() >= kBytesWorthAThread &&
      next_block_ < track_.blocks.size()) {
    block_ahead_ = std::async(
        [&reader = reader_, &next = track_.blocks[next_block_]] { return reader.ReadCalls(next); });
  }
}

TrackCursor::Piece TrackCursor::Next() {
  static thread_local std::array<CallEvent, kBatch> buffer;
  while (!block_) {
    if (next_block_ == track_.blocks.size()) return {.time_ns = track_.end_ns};
    const CallTrack::Block& place = track_.blocks[next_block_++];
    if (place.time.from_ns <= to_ns_) ReadBlock(place);
    if (!block_) return {.mark = ThreadMark::kEventsLost, .time_ns = place.time.from_ns};
    if (block_->done()) block_.reset();
  }
  Piece piece{.events = block_->NextEvents(buffer)};
  if (piece.events.empty()) piece.mark = block_->NextMark();
  piece.time_ns = block_->time_ns();
  if (block_->done()) block_.reset();
  return piece;
}

}  // namespace weft
