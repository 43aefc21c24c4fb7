#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "analysis/call_selection.h"
#include "analysis/join_scout.h"
#include "analysis/track_cursor.h"
#include "pairing/call_pairer.h"
#include "pairing/call_selector.h"

namespace weft {

// Turns one thread's blocks into the steps that a selection wants. Pairing always starts at the
// thread's first event, or the callers of what is in the time range would be unknown.
class TrackWalk {
 public:
  TrackWalk(Reader& reader, const CallTrack& track, const CallSelection& selection);

  // Lets it decompress large blocks ahead, on another thread. Until it is destroyed, nothing else
  // may use the reader's calls or gaps.
  void ReadAhead() { cursor_.ReadAhead(); }

  bool done() const { return done_; }

  // No later step is earlier than this.
  uint64_t next_time_ns() const;

  size_t blocks_read() const { return cursor_.blocks_read(); }
  size_t MemorySize() const;

  // Visits the steps of a few more events, which may be none.
  template <typename Visit>
  void Advance(Visit& visit) {
    if (!selector_) return Pair(visit);
    Pair(*selector_);
    if (!done_) selector_->Advance(now_ns_);
    for (const CallStep& step : selector_->selected()) visit(step);
    selector_->selected().clear();
  }

 private:
  using Piece = TrackCursor::Piece;

  template <typename Visit>
  void Pair(Visit& visit) {
    Piece piece = NextPiece();
    const bool at_end = piece.at_end();
    if (!in_range_ && !SkipToRange(piece)) {
      done_ = at_end;
      return;
    }
    if (!std::exchange(in_range_, true)) pairer_.Restart(range_.from_ns, visit);
    const bool clipped = piece.time_ns > range_.to_ns;
    pairer_.Add(clipped ? TakeUpTo(range_.to_ns, piece.events) : piece.events, visit);
    done_ = clipped || at_end;
    now_ns_ = std::min(piece.time_ns, range_.to_ns);
    if (done_) {
      pairer_.Finish(clipped ? Ending::kClipped : Ending::kRunning, now_ns_, visit);
    } else if (piece.mark) {
      Mark(*piece.mark, now_ns_, visit);
    }
  }

  template <typename Visit>
  void Mark(ThreadMark mark, uint64_t time_ns, Visit& visit) {
    pairer_.Mark(mark, time_ns, visit);
    if (mark == ThreadMark::kJoined) pairer_.Add(EntriesAtJoin(), visit);
  }

  static std::span<const CallEvent> TakeUpTo(uint64_t time_ns, std::span<const CallEvent>& events);

  Piece NextPiece();

  // They stand in for those that follow the mark.
  std::vector<CallEvent> EntriesAtJoin();

  // Pairs and removes what is before the range. Returns whether anything is left.
  bool SkipToRange(Piece& piece);

  const CallSelection& selection_;
  TimeRange range_;
  TrackCursor cursor_;
  CallPairer pairer_;
  std::optional<CallSelector> selector_;
  std::optional<JoinScout> scout_;
  size_t entries_to_skip_ = 0;
  uint64_t now_ns_ = 0;
  bool in_range_ = false;
  bool done_ = false;
};

}  // namespace weft
