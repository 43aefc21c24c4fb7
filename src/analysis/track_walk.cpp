#include "analysis/track_walk.h"

namespace weft {

TrackWalk::TrackWalk(Reader& reader, const CallTrack& track, const CallSelection& selection)
    : selection_(selection),
      range_(selection.time),
      cursor_(reader, track, range_.to_ns),
      pairer_(selection.filter.is_library_call) {
  if (!selection.filter.KeepsAll()) selector_.emplace(selection.filter);
}

uint64_t TrackWalk::next_time_ns() const {
  const uint64_t time_ns =
      std::min(cursor_.next_time_ns(), in_range_ ? range_.to_ns : range_.from_ns);
  return selector_ ? std::min(time_ns, selector_->held_since_ns()) : time_ns;
}

size_t TrackWalk::MemorySize() const {
  return pairer_.MemorySize() + cursor_.MemorySize() + (scout_ ? scout_->MemorySize() : 0);
}

std::span<const CallEvent> TrackWalk::TakeUpTo(uint64_t time_ns,
                                               std::span<const CallEvent>& events) {
  const auto later = std::ranges::upper_bound(events, time_ns, {}, &CallEvent::time_ns);
  const std::span<const CallEvent> taken(events.begin(), later);
  events = events.subspan(taken.size());
  return taken;
}

TrackWalk::Piece TrackWalk::NextPiece() {
  while (true) {
    Piece piece = cursor_.Next();
    if (piece.events.empty()) return piece;
    const size_t skipped = std::min(entries_to_skip_, piece.events.size());
    entries_to_skip_ -= skipped;
    piece.events = piece.events.subspan(skipped);
    if (!piece.events.empty()) return piece;
  }
}

std::vector<CallEvent> TrackWalk::EntriesAtJoin() {
  cursor_.Settle();
  if (!scout_) scout_.emplace(cursor_.FromThisBlock(), selection_.filter.is_library_call);
  JoinScout::OpenCalls open = scout_->Next();
  entries_to_skip_ = open.listed;
  return std::move(open.entries);
}

bool TrackWalk::SkipToRange(Piece& piece) {
  if (range_.from_ns == 0) return true;
  const auto ignore = [](const CallStep&) {};
  pairer_.Add(TakeUpTo(range_.from_ns - 1, piece.events), ignore);
  if (piece.time_ns >= range_.from_ns) return true;
  if (piece.mark) Mark(*piece.mark, piece.time_ns, ignore);
  return false;
}

}  // namespace weft
