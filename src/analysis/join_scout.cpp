#include "analysis/join_scout.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "pairing/call_pairer.h"

namespace weft {
namespace {

struct EarlierCalls {
  void Leaf(const CallStep& /*exit*/) {}

  [[gnu::always_inline]] void operator()(const CallStep& step) {
    if (step.joined) Note(step);
  }

  void Note(const CallStep& step) {
    const CallEvent entry{join_ns, CallSite(step.function, CallEdge::kEnter), step.stack_pointer};
    if (step.kind == StepKind::kEnter || step.kind == StepKind::kUntimed) {
      listed.push_back(entry);
      if (step.kind == StepKind::kUntimed) {
        listed.back().site = CallSite(step.function, CallEdge::kEnterUntimed);
      }
    } else if (step.kind == StepKind::kUnentered && unlisted.size() < CallPairer::kMaxDepth &&
               places.insert(PlaceOf(entry)).second) {
      unlisted.push_back(entry);
    }
  }

  StackPlace PlaceOf(const CallEvent& entry) const {
    return PlaceOnStack(entry.stack_pointer, is_library_call && is_library_call(entry.function()));
  }

  // Down the thread's stack, and then on to any others. The listed ones keep their order.
  std::vector<CallEvent> OutermostFirst() {
    if (unlisted.empty()) return listed;
    const uint32_t top = (listed.empty() ? unlisted : listed).front().stack_pointer + kLargestFrame;
    const auto distance = [&](const CallEvent& entry) {
      constexpr StackPlace kAllPlaces = PlaceOnStack(UINT32_MAX, true);
      return (PlaceOnStack(top, true) - PlaceOf(entry)) & kAllPlaces;
    };
    std::ranges::sort(unlisted, {}, distance);
    std::vector<CallEvent> all;
    auto next = unlisted.begin();
    for (const CallEvent& entry : listed) {
      for (; next != unlisted.end() && distance(*next) < distance(entry); ++next) {
        all.push_back(*next);
      }
      all.push_back(entry);
    }
    all.insert(all.end(), next, unlisted.end());
    return all;
  }

  const std::function<bool(uint32_t)>& is_library_call;
  uint64_t join_ns;
  std::vector<CallEvent> listed;
  std::vector<CallEvent> unlisted;
  absl::flat_hash_set<StackPlace> places;  // of the unlisted: only one call was open at each
};

bool IsJoinOrEnd(const TrackCursor::Piece& piece) {
  return piece.at_end() || piece.mark == ThreadMark::kJoined;
}

}  // namespace

JoinScout::JoinScout(TrackCursor cursor, std::function<bool(uint32_t)> is_library_call)
    : cursor_(std::move(cursor)), is_library_call_(std::move(is_library_call)) {
  TrackCursor::Piece piece = cursor_.Next();
  while (!IsJoinOrEnd(piece)) piece = cursor_.Next();
  join_ns_ = piece.time_ns;
}

JoinScout::OpenCalls JoinScout::Next() {
  EarlierCalls calls{is_library_call_, join_ns_};
  CallPairer pairer(is_library_call_);
  pairer.Mark(ThreadMark::kJoined, join_ns_, calls);
  TrackCursor::Piece piece = cursor_.Next();
  for (; !IsJoinOrEnd(piece); piece = cursor_.Next()) {
    pairer.Add(piece.events, calls);
    if (piece.mark) pairer.Mark(*piece.mark, piece.time_ns, calls);
  }
  cursor_.Settle();
  join_ns_ = piece.time_ns;
  return {calls.OutermostFirst(), calls.listed.size()};
}

}  // namespace weft
