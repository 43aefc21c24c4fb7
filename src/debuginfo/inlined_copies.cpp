#include "debuginfo/inlined_copies.h"

#include <dwarf.h>

#include <optional>

#include "debuginfo/code_point.h"

namespace weft {

// NOLINTNEXTLINE(misc-no-recursion): kMaxDieDepth bounds it.
void InlinedCopies::AddWithin(Dwarf_Die scope, int depth) {
  for (const Dwarf_Die& child : ChildrenOf(scope, depth)) {
    const int tag = TagOf(child);
    if (tag == DW_TAG_inlined_subroutine) Add(child);
    if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block)
      AddWithin(child, depth + 1);
  }
}

void InlinedCopies::Add(Dwarf_Die copy) {
  if (const std::optional<uint64_t> entry = EntryOf(copy)) {
    stretches_.push_back({*entry, *entry, copies_.size()});
  }
  ForEachRange(copy, [&](uint64_t start, uint64_t end) {
    stretches_.push_back({start + 1, end, copies_.size()});
  });
  copies_.push_back(copy);
}

std::vector<Dwarf_Die> InlinedCopies::Beside(uint64_t address) const {
  std::vector<Dwarf_Die> found;
  for (const auto& [first, last, copy] : stretches_) {
    if (first > address || address > last) continue;
    if (found.empty() || found.back().addr != copies_[copy].addr) found.push_back(copies_[copy]);
  }
  return found;
}

}  // namespace weft
