#include "analysis/track_walk.h"

namespace weft {

TrackWalk::TrackWalk(Reader& reader, const CallTrack& track, const CallSelection& selection)
    : reader_(reader),
      track_(track),
      range_(selection.time),
      pairer_(selection.filter.is_library_call) {
  if (!selection.filter.KeepsAll()) selector_.emplace(selection.filter);
}

uint64_t TrackWalk::next_time_ns() const {
  uint64_t time_ns = track_.end_ns;
  if (block_) {
    time_ns = block_->time_ns();
  } else if (next_block_ < track_.blocks.size()) {
    time_ns = track_.blocks[next_block_].time.from_ns;
  }
  return in_range_ ? std::min(time_ns, range_.to_ns) : std::min(time_ns, range_.from_ns);
}

size_t TrackWalk::MemorySize() const {
  return pairer_.MemorySize() + (block_ ? block_->MemorySize() : 0);
}

std::span<const CallEvent> TrackWalk::TakeUpTo(uint64_t time_ns,
                                               std::span<const CallEvent>& events) {
  const auto later = std::ranges::upper_bound(events, time_ns, {}, &CallEvent::time_ns);
  const std::span<const CallEvent> taken(events.begin(), later);
  events = events.subspan(taken.size());
  return taken;
}

void TrackWalk::ReadBlock(const CallTrack::Block& place) {
  constexpr size_t kBytesWorthAThread = 256 << 10;
  block_ = block_ahead_.valid() ? block_ahead_.get() : reader_.ReadCalls(place);
  if (reads_ahead_ && block_ && block_->MemorySize() >= kBytesWorthAThread &&
      next_block_ < track_.blocks.size()) {
    block_ahead_ = std::async(
        [&reader = reader_, &next = track_.blocks[next_block_]] { return reader.ReadCalls(next); });
  }
}

TrackWalk::Piece TrackWalk::NextPiece() {
  static thread_local std::array<CallEvent, kBatch> buffer;
  while (!block_) {
    if (next_block_ == track_.blocks.size()) return {.time_ns = track_.end_ns};
    const CallTrack::Block& place = track_.blocks[next_block_++];
    if (place.time.from_ns <= range_.to_ns) ReadBlock(place);
    if (!block_) return {.mark = ThreadMark::kEventsLost, .time_ns = place.time.from_ns};
    if (block_->done()) block_.reset();
  }
  Piece piece{.events = block_->NextEvents(buffer)};
  if (piece.events.empty()) piece.mark = block_->NextMark();
  piece.time_ns = block_->time_ns();
  if (block_->done()) block_.reset();
  return piece;
}

bool TrackWalk::SkipToRange(Piece& piece) {
  if (range_.from_ns == 0) return true;
  const auto ignore = [](const CallStep&) {};
  pairer_.Add(TakeUpTo(range_.from_ns - 1, piece.events), ignore);
  if (piece.time_ns >= range_.from_ns) return true;
  if (piece.mark) pairer_.Mark(*piece.mark, piece.time_ns, ignore);
  return false;
}

}  // namespace weft
