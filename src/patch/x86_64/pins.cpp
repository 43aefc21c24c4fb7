#include "patch/x86_64/pins.h"

#include <algorithm>

#include "base/bytes.h"
#include "patch/reasons.h"

namespace weft::patch {
namespace {

class PinFinder {
 public:
  PinFinder(Layout& layout, uint32_t head, Body& body)
      : layout_(layout), map_(layout.map()), head_(head), body_(body) {}

  std::vector<uint32_t> Run() {
    Pin(body_.address);
    body_.nodes[body_.entry].pinned = true;
    for (uint32_t i = 0; i < body_.nodes.size(); ++i) PinForInstruction(i);
    for (const Body::Part& part : body_.parts) {
      const uint32_t fragment = map_.FragmentAt(part.range.start);
      const uint64_t end = PaddedEnd(part.range);
      if (layout_.references().IsEntered(fragment)) Pin(part.range.start);
      PinFromOutside(fragment, end);
      if (end > part.range.end && map_.FragmentAt(part.range.end) != kNoIndex) {
        PinPadding(fragment + 1);
      }
      PinStoredLabels(part.range.start, end);
      PinLandingPads(part.range);
    }
    std::ranges::sort(body_.label_pointers, {}, &StoredPointer::slot);
    NoteEntryAmongLabels();
    MarkUnreached();
    return std::move(intruders_);
  }

 private:
  uint64_t PaddedEnd(const Fragment& range) const {
    uint64_t end = range.end;
    for (uint32_t i = body_.NodeAt(end); i < body_.nodes.size(); ++i) {
      if (body_.nodes[i].address != end || body_.PartAt(end) != nullptr) break;
      end = body_.nodes[i].end();
    }
    return end;
  }

  // Pins the node that holds the address. False if that is in the middle of an instruction.
  bool Pin(uint64_t address) {
    const auto after = std::ranges::upper_bound(body_.nodes, address, {}, &Node::address);
    if (after == body_.nodes.begin() || address >= after[-1].end()) return true;
    if (after[-1].address != address && body_.PartAt(address) != nullptr) return false;
    after[-1].pinned = true;
    return true;
  }

  // False unless the address is that of an instruction of the function's, other than its first.
  bool PinLabel(uint64_t address) {
    if (address == body_.address || body_.PartAt(address) == nullptr) return false;
    const uint32_t node = body_.NodeAt(address);
    if (node == kNoIndex) return false;
    body_.nodes[node].pinned = body_.nodes[node].is_label = true;
    return true;
  }

  void Distrust() {
    body_.Refuse(reason::kUndecodable);
    body_.patchable = false;
  }

  // Code that only has its address taken is data, unless there is a jump that could go there.
  void PinTakenAddress(uint64_t address) {
    if (address == body_.address) return;
    if (body_.PartAt(address) == nullptr) {
      Pin(address);
      return;
    }
    if (!PinLabel(address)) return Distrust();
    body_.takes_labels = true;
    const uint32_t node = body_.NodeAt(address);
    if (body_.indirect_jumps.empty() && !body_.IsFallenInto(node) &&
        body_.nodes[node].first_source == kNoIndex) {
      Distrust();
    }
  }

  void PinForInstruction(uint32_t index) {
    const Node& node = body_.nodes[index];
    if (node.IsCall() && body_.IsFallenInto(index + 1)) body_.nodes[index + 1].pinned = true;
    if (node.constant != 0 && fixed_address_ && PinLabel(node.constant)) body_.takes_labels = true;
    if (node.field_size == 0 || node.is_filler) return;
    if (node.IsDirectJump()) {
      if (node.flow == Flow::kOddBranch || node.target_node == kNoIndex) Pin(node.target);
    } else if (node.flow == Flow::kCall) {
      PinCallTarget(node.target);
    } else if (node.takes_address) {
      if (node.target - map_.start() < map_.end() - map_.start()) PinTakenAddress(node.target);
      if (!body_.indirect_jumps.empty()) PinOffsetTable(node.target);
    } else if (node.target != body_.address && body_.PartAt(node.target) != nullptr) {
      Distrust();
    }
  }

  void PinCallTarget(uint64_t target) {
    if (target == body_.address || body_.PartAt(target) == nullptr) return;
    body_.Refuse(reason::kOddStack);
    if (!Pin(target)) Distrust();
  }

  // Where a compiler may have left the label of a case that cannot happen, which has no code.
  bool IsBetweenFunctions(uint64_t address) const {
    if (body_.PartAt(address - 1) != nullptr && body_.PartAt(address) == nullptr) return true;
    const uint32_t fragment = map_.FragmentAt(address);
    return fragment != kNoIndex &&
           (!map_.fragments()[fragment].has_entry() || map_.fragments()[fragment].start == address);
  }

  // Any address that the function takes may be that of a switch's table. Its length is not asked
  // for: reading on for as long as the entries make sense can only pin too much.
  void PinOffsetTable(uint64_t table) {
    if (std::ranges::find(body_.offset_tables, table) != body_.offset_tables.end()) return;
    bool found = false;
    for (ByteCursor in(map_.elf().BytesAt(table, SIZE_MAX)); !in.empty();) {
      const auto distance = in.Fixed<int32_t>();
      if (distance == 0) break;
      const uint64_t target = table + distance;
      if (PinLabel(target)) {
        found = true;
      } else if (target == body_.address) {
        body_.entry_is_in_table |=
            found || body_.NodeAt(table + ByteCursor(in).Fixed<int32_t>()) != kNoIndex;
      } else if (!IsBetweenFunctions(target)) {
        break;
      }
    }
    if (found) body_.offset_tables.push_back(table);
  }

  void PinReference(const Reference& reference) {
    if (reference.target == body_.address || layout_.HeadOf(reference.source_fragment) == head_ ||
        !layout_.references().IsReal(reference)) {
      return;
    }
    if (reference.kind == Reference::Kind::kAddress) return PinTakenAddress(reference.target);
    // Bytes outside the unwind tables are often data, and only seem to be jumps.
    const bool certain = map_.fragments()[reference.source_fragment].has_entry();
    if (!Pin(reference.target) && certain) return Distrust();
    if (reference.kind == Reference::Kind::kJump && body_.PartAt(reference.target) != nullptr) {
      intruders_.push_back(reference.source_fragment);
    }
  }

  void PinFromOutside(uint32_t fragment, uint64_t end) {
    References& references = layout_.references();
    for (const Reference& reference : references.To(fragment)) PinReference(reference);
    std::vector<Reference> short_jumps;
    references.AddShortJumps(fragment, end, short_jumps);
    // Most are parts of other instructions, and to show that takes decoding a whole neighbour.
    for (const Reference& reference : short_jumps) {
      if (body_.NodeAt(reference.target) != kNoIndex) PinReference(reference);
    }
    for (const Symbol& symbol : layout_.SymbolsIn(fragment)) {
      // A cold part's name is no way into it.
      if (symbol.local && fragment != head_ && symbol.start == map_.fragments()[fragment].start)
        continue;
      if ((symbol.sized || !symbol.local) && !Pin(symbol.start)) Distrust();
    }
  }

  void PinPadding(uint32_t gap) {
    if (layout_.references().IsEntered(gap)) Pin(map_.fragments()[gap].start);
    for (const Reference& reference : layout_.references().To(gap)) Pin(reference.target);
    for (const Symbol& symbol : layout_.SymbolsIn(gap)) {
      if (symbol.sized || !symbol.local) Pin(symbol.start);
    }
  }

  void PinStoredLabels(uint64_t start, uint64_t end) {
    for (const StoredPointer& pointer : layout_.PointersTo(start, end)) {
      if (PinLabel(pointer.target)) {
        body_.label_pointers.push_back(pointer);
      } else if (!fixed_address_ && !Pin(pointer.target)) {
        Distrust();
      }
    }
  }

  void NoteEntryAmongLabels() {
    if (body_.label_pointers.empty()) return;
    for (const StoredPointer& pointer : layout_.PointersTo(body_.address, body_.address + 1)) {
      body_.entry_is_in_table |= std::ranges::binary_search(
          body_.label_pointers, pointer.slot - sizeof(uint64_t), {}, &StoredPointer::slot);
    }
  }

  void PinLandingPads(const Fragment& range) {
    if (!range.has_entry()) return;
    std::vector<uint64_t> pads;
    if (!ReadLandingPads(map_.elf(), map_.frame().entries[range.entry], pads)) Distrust();
    for (const uint64_t pad : pads) {
      if (!Pin(pad)) Distrust();
    }
  }

  // What nothing is known to reach is padding, or else is reached in a way that was not found.
  void MarkUnreached() {
    for (uint32_t i = 0; i < body_.nodes.size(); ++i) {
      Node& node = body_.nodes[i];
      if (node.pinned || node.first_source != kNoIndex || body_.IsFallenInto(i)) continue;
      node.dead = node.is_filler;
      node.pinned = !node.is_filler;
    }
    // Padding that something else runs through is not the function's to move.
    for (uint32_t i = 1; i < body_.nodes.size(); ++i) {
      Node& node = body_.nodes[i];
      if (node.is_filler && !node.dead && body_.PartAt(node.address) == nullptr) node.pinned = true;
    }
  }

  Layout& layout_;
  const FragmentMap& map_;
  const uint32_t head_;
  Body& body_;
  const bool fixed_address_ = map_.elf().header().e_type == ET_EXEC;
  std::vector<uint32_t> intruders_;
};

}  // namespace

std::vector<uint32_t> PinNodes(Layout& layout, uint32_t head, Body& body) {
  return PinFinder(layout, head, body).Run();
}

}  // namespace weft::patch
