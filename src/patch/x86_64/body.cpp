#include "patch/x86_64/body.h"

#include <algorithm>

namespace weft::patch {

void Body::PinEverything() {
  for (Node& node : nodes) {
    node.pinned = true;
    node.dead = false;
  }
}

uint32_t Body::NodeAt(uint64_t at) const {
  if (nodes.empty()) return kNoIndex;
  // A search with no branch to mispredict, as it runs for every jump.
  size_t first = 0;
  for (size_t count = nodes.size(); count > 1; count -= count / 2) {
    first += nodes[first + count / 2].address <= at ? count / 2 : 0;
  }
  return nodes[first].address == at ? first : kNoIndex;
}

const Body::Part* Body::PartAt(uint64_t at) const {
  for (const Part& part : parts) {
    if (part.range.Contains(at)) return &part;
  }
  return nullptr;
}

std::string_view Body::BytesOf(uint32_t node) const {
  const uint64_t at = nodes[node].address;
  const Part* part = &parts.back();
  while (part->range.start > at) --part;
  return part->bytes.substr(at - part->range.start, nodes[node].size);
}

const FrameShape* Body::ShapeAt(uint64_t at) const {
  const auto after = std::ranges::upper_bound(rows, at, {}, &FrameRow::address);
  return after == rows.begin() || PartAt(at) == nullptr ? nullptr : &after[-1].shape;
}

bool Body::FollowsEpilogue(uint32_t node) const {
  for (; IsFallenInto(node) && !nodes[node - 1].IsCall(); --node) {
    if (!nodes[node - 1].frameless) return !nodes[node - 1].is_filler;
    if (nodes[node - 1].flow != Flow::kNext) return false;
  }
  return false;
}

}  // namespace weft::patch
