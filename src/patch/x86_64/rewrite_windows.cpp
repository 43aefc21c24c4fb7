// The part of Rewrite that weighs which instructions to move, and changes nothing.
#include <algorithm>

#include "patch/x86_64/origins.h"
#include "patch/x86_64/rewrite.h"

namespace weft::patch {
namespace {

constexpr uint32_t kCostOfDoor = 1;
constexpr uint32_t kCostOfShortJump = 24;  // that must be moved from elsewhere

uint32_t CostOfMoving(const Node& node) {
  if (node.dead) return 0;
  // Signal handlers look at where these happen.
  if (node.flow == Flow::kSystemCall || node.flow == Flow::kTrap) return 32;
  return node.flow == Flow::kNext ? 2 : 4;
}

uint32_t SizeOf(Door door) { return door == Door::kHop ? kHopSize : kJumpSize; }

}  // namespace

bool Rewrite::CanMove(uint32_t node) const {
  const Node& instruction = body_.nodes[node];
  return !instruction.IsCall() && instruction.flow != Flow::kOddBranch &&
         instruction.flow != Flow::kUnusual && !instruction.must_stay && !fates_[node].in_call;
}

// No branch may leave from under a call, which would unbalance the CPU's own stack of returns.
bool Rewrite::CanGoUnderCall(uint32_t node) const {
  const Node& instruction = body_.nodes[node];
  if ((fates_[node].moved && !fates_[node].in_call) || instruction.must_stay) return false;
  // Its operand will be read after the push.
  if (instruction.flow == Flow::kIndirectCall) {
    const Operation call = DecodeOperation(body_.BytesOf(node), instruction.address);
    return call.memory.base != kRsp && call.source != kRsp;
  }
  return instruction.IsCall() || (instruction.flow == Flow::kNext && !instruction.is_branch_mark);
}

bool Rewrite::OverlapsIsland(uint64_t address, uint32_t size) const {
  return std::ranges::any_of(islands_, [&](uint64_t island) {
    return island < address + size && address < island + kJumpSize;
  });
}

bool Rewrite::IsUnderEarlierDoor(uint32_t node, uint64_t address) const {
  for (; body_.Adjoins(node) && body_.nodes[node - 1].address + kJumpSize > address; --node) {
    const Door door = fates_[node - 1].door;
    if (door != Door::kNone && body_.nodes[node - 1].address + SizeOf(door) > address) return true;
  }
  return false;
}

// Of leaving the node with no door; nothing if it must have one.
std::optional<uint32_t> Rewrite::CostOfClosing(uint32_t node, const Window& window) const {
  if (body_.nodes[node].pinned) return std::nullopt;
  uint32_t cost = 0;
  for (uint32_t source = body_.nodes[node].first_source; source != kNoIndex;
       source = body_.nodes[source].next_source) {
    if (!body_.nodes[source].IsShortJump() || fates_[source].moved ||
        (source >= window.first && source <= window.last)) {
      continue;
    }
    if (std::ranges::count(stuck_, source) != 0) return std::nullopt;
    cost += kCostOfShortJump;
  }
  return cost;
}

std::optional<Rewrite::Window> Rewrite::Priced(Window window) const {
  for (uint32_t i = window.first; i <= window.last; ++i) {
    if (!CanMove(i) || (i > window.first && !body_.Adjoins(i))) return std::nullopt;
    if (!fates_[i].moved) window.cost += CostOfMoving(body_.nodes[i]);
    if (i == window.first && window.door != Door::kNone) continue;
    const std::optional<uint32_t> cost = CostOfClosing(i, window);
    if (!cost) return std::nullopt;
    window.cost += *cost;
  }
  return window;
}

// Extends the window until its door fits.
std::optional<Rewrite::Window> Rewrite::WithDoor(Window window, uint64_t door_limit) const {
  const Node& first = body_.nodes[window.first];
  const Fate& fate = fates_[window.first];
  const uint64_t door_end = first.address + SizeOf(window.door);
  if (first.dead || (fate.moved && fate.door == Door::kNone) || door_end > door_limit ||
      OverlapsIsland(first.address, SizeOf(window.door))) {
    return std::nullopt;
  }
  while (body_.nodes[window.last].end() < door_end) {
    if (!body_.Adjoins(++window.last)) return std::nullopt;
  }
  window.cost = kCostOfDoor;
  return Priced(window);
}

std::optional<Rewrite::Window> Rewrite::WithoutDoor(Window window, uint64_t door_limit) const {
  if (body_.IsFallenInto(window.first) && !fates_[window.first - 1].moved) return std::nullopt;
  if (door_limit != UINT64_MAX && IsUnderEarlierDoor(window.first, door_limit)) return std::nullopt;
  window.door = Door::kNone;
  return Priced(window);
}

// The cheapest that holds these nodes, and whose door, if it needs one, ends by `door_limit`.
std::optional<Rewrite::Window> Rewrite::BestWindow(uint32_t first, uint32_t last,
                                                   uint64_t door_limit) const {
  constexpr uint64_t kFurthestBack = 20;
  std::optional<Window> best;
  const auto consider = [&](const std::optional<Window>& window) {
    if (window && (!best || window->cost < best->cost)) best = window;
  };
  for (uint32_t start = first; CanMove(start); --start) {
    consider(WithoutDoor({start, last}, door_limit));
    consider(WithDoor({start, last, Door::kJump}, door_limit));
    const Node& node = body_.nodes[start];
    if (node.pinned || !body_.Adjoins(start) || (best && best->cost < kCostOfShortJump) ||
        body_.nodes[first].address - node.address > kFurthestBack) {
      break;
    }
  }
  return best;
}

std::optional<Rewrite::Window> Rewrite::WindowForIsland(uint64_t address) const {
  if (OverlapsIsland(address, kJumpSize)) return std::nullopt;
  const uint32_t first =
      std::ranges::upper_bound(body_.nodes, address, {}, &Node::address) - body_.nodes.begin() - 1;
  uint32_t last = first;
  while (body_.nodes[last].end() < address + kJumpSize) {
    if (!body_.Adjoins(++last)) return std::nullopt;
  }
  return BestWindow(first, last, address);
}

// The shortest that ends with this call and holds a hop, an island and a call door.
std::optional<Rewrite::Window> Rewrite::CallWindowForIsland(uint32_t call) const {
  const auto is_free = [&](uint32_t node) { return !fates_[node].moved && CanGoUnderCall(node); };
  if (!body_.nodes[call].IsCall() || !is_free(call)) return std::nullopt;
  const uint64_t end = body_.nodes[call].end();
  uint32_t first = call;
  for (; end - body_.nodes[first].address < kHopSize + 2 * kJumpSize; --first) {
    if (!body_.IsOnlyFallenInto(first) || body_.nodes[first - 1].IsCall() || !is_free(first - 1)) {
      return std::nullopt;
    }
  }
  // A thread comes to the door with none of the window run.
  const FrameShape* shape = body_.ShapeAt(body_.nodes[first].address);
  if (shape == nullptr || !body_.HasShapeAt(end - kJumpSize, *shape)) return std::nullopt;
  return Window{first, call, Door::kCall};
}

}  // namespace weft::patch
