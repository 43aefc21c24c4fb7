#include "patch/x86_64/rewrite.h"

#include <algorithm>
#include <utility>

namespace weft::patch {

bool Rewrite::MoveWithSources(uint32_t node) {
  std::vector<uint32_t> roots = {node};
  for (uint32_t source = body_.nodes[node].first_source; source != kNoIndex;
       source = body_.nodes[source].next_source) {
    if (body_.nodes[source].IsShortJump() || !CanMove(source)) roots.push_back(source);
  }
  const bool has_sources = body_.nodes[node].first_source != kNoIndex;
  if (has_sources && fates_[node].in_call) return false;
  return MoveAll(roots, /*allow_call=*/!has_sources);
}

// When a short jump turns out not to be movable, the next attempt leaves its target a door.
bool Rewrite::MoveAll(const std::vector<uint32_t>& roots, bool allow_call) {
  constexpr size_t kMostAttempts = 16;
  for (const bool allow_hops : {false, true}) {
    for (stuck_.clear(); stuck_.size() < kMostAttempts;) {
      undo_.clear();
      const size_t islands = islands_.size();
      const uint32_t failed = Attempt(roots, allow_call, allow_hops);
      if (failed == kNoIndex) return true;
      UndoTo(0);
      islands_.resize(islands);
      if (std::ranges::count(roots, failed) != 0) break;
      stuck_.push_back(failed);
    }
  }
  return false;
}

// Returns the node that could not be moved, if any.
uint32_t Rewrite::Attempt(const std::vector<uint32_t>& roots, bool allow_call, bool allow_hops) {
  pending_.assign(roots.rbegin(), roots.rend());
  while (!pending_.empty()) {
    const uint32_t node = pending_.back();
    pending_.pop_back();
    if (fates_[node].moved) continue;
    if (const std::optional<Window> window = BestWindow(node, node)) {
      Apply(*window);
    } else if (!(allow_call && MoveUnderCall(node)) && !(allow_hops && MoveByHop(node))) {
      return node;
    }
  }
  return kNoIndex;
}

bool Rewrite::MoveUnderCall(uint32_t node) {
  constexpr uint64_t kLongestInstruction = 15;
  const std::vector<Node>& nodes = body_.nodes;
  uint32_t last = node;
  for (; !nodes[last].IsCall(); ++last) {
    if (!CanGoUnderCall(last) || !body_.IsOnlyFallenInto(last + 1) ||
        nodes[last].end() - nodes[node].address > kLongestInstruction) {
      return false;
    }
  }
  if (!CanGoUnderCall(last)) return false;
  uint32_t first = node;
  for (; nodes[last].end() - nodes[first].address < kJumpSize; --first) {
    if (!body_.IsOnlyFallenInto(first) || !CanGoUnderCall(first - 1)) return false;
  }
  const uint64_t size = nodes[last].end() - nodes[first].address;
  if (size > kLongestInstruction || OverlapsIsland(nodes[first].address, size)) return false;
  PutUnderCall(first, last, /*hop=*/0);
  return true;
}

void Rewrite::PutUnderCall(uint32_t first, uint32_t last, int8_t hop) {
  Set(first, {.moved = true, .in_call = true, .door = Door::kCall, .hop = hop});
  for (uint32_t i = first + 1; i <= last; ++i) Set(i, {.moved = true, .in_call = true});
}

bool Rewrite::MoveByHop(uint32_t node) {
  for (uint32_t first = node; CanMove(first); --first) {
    if (const std::optional<Window> window = WithDoor({first, node, Door::kHop}, UINT64_MAX)) {
      const size_t changes = undo_.size();
      const size_t pending = pending_.size();
      Apply(*window);
      if (AddIsland(first)) return true;
      UndoTo(changes);
      pending_.resize(pending);
    }
    if (!body_.Adjoins(first) || body_.nodes[node].address - body_.nodes[first].address > kJumpSize)
      break;
  }
  return false;
}

// The island must unwind as the hop does, as a signal can find a thread there.
bool Rewrite::AddIsland(uint32_t node) {
  const uint64_t hop = body_.nodes[node].address;
  const FrameShape* shape = body_.ShapeAt(hop);
  if (shape == nullptr) return false;
  std::optional<uint64_t> island = MakeOwnIsland(node, *shape);
  if (!island && borrow_) island = borrow_(hop, *shape, islands_);
  if (!island) island = MakeIslandUnderCall(hop, *shape);
  if (!island) return false;
  islands_.push_back(*island);
  Set(node,
      {.moved = true, .door = Door::kHop, .hop = static_cast<int8_t>(*island - hop - kHopSize)});
  return true;
}

std::optional<uint64_t> Rewrite::MakeOwnIsland(uint32_t node, const FrameShape& shape) {
  std::optional<Window> best;
  uint64_t best_island = 0;
  for (int distance = INT8_MIN; distance <= INT8_MAX; ++distance) {
    const uint64_t island = body_.nodes[node].address + kHopSize + distance;
    if (!body_.HasShapeAt(island, shape)) continue;
    const std::optional<Window> host = WindowForIsland(island);
    if (!host || (host->first <= node && node <= host->last)) continue;
    if (!best || host->cost < best->cost) {
      best = host;
      best_island = island;
    }
  }
  if (!best) return std::nullopt;
  Apply(*best);
  return best_island;
}

// A call door needs no prefixes if a hop leads to it, and the bytes in between are then spare.
// Later calls are tried first, as they are the likelier to be cold.
std::optional<uint64_t> Rewrite::MakeIslandUnderCall(uint64_t hop, const FrameShape& shape) {
  constexpr uint64_t kReach = 160;  // of a hop, and then to the end of a window
  const std::vector<Node>& nodes = body_.nodes;
  uint32_t call = std::ranges::upper_bound(nodes, hop + kReach, {}, &Node::address) - nodes.begin();
  while (call > 0 && nodes[call - 1].address + kReach >= hop) {
    const std::optional<Window> host = CallWindowForIsland(--call);
    if (!host) continue;
    const uint64_t island = nodes[host->first].address + kHopSize;
    if (std::in_range<int8_t>(static_cast<int64_t>(island - hop - kHopSize)) &&
        body_.HasShapeAt(island, shape)) {
      PutUnderCall(host->first, call, static_cast<int8_t>(nodes[call].end() - kJumpSize - island));
      return island;
    }
  }
  return std::nullopt;
}

bool Rewrite::Lend(uint64_t island) {
  undo_.clear();
  stuck_.clear();
  pending_.clear();
  const std::optional<Window> host = WindowForIsland(island);
  if (!host) return false;
  Apply(*host);
  islands_.push_back(island);
  if (Attempt(std::vector(pending_), /*allow_call=*/false, /*allow_hops=*/false) == kNoIndex)
    return true;
  UndoTo(0);
  islands_.pop_back();
  return false;
}

void Rewrite::Apply(const Window& window) {
  for (uint32_t i = window.first; i <= window.last; ++i) {
    const Door door = i == window.first ? window.door : Door::kNone;
    Set(i, {.moved = true, .door = door});
    if (door != Door::kNone) continue;
    for (uint32_t source = body_.nodes[i].first_source; source != kNoIndex;
         source = body_.nodes[source].next_source) {
      if (body_.nodes[source].IsShortJump()) pending_.push_back(source);
    }
  }
}

void Rewrite::Set(uint32_t node, Fate fate) {
  undo_.emplace_back(node, std::exchange(fates_[node], fate));
}

void Rewrite::UndoTo(size_t changes) {
  for (; undo_.size() > changes; undo_.pop_back()) fates_[undo_.back().first] = undo_.back().second;
}

}  // namespace weft::patch
