// A function's instructions, and every way in which control can come to each.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "binary/frame_rows.h"
#include "binary/relocations.h"
#include "disasm/instruction.h"
#include "patch/fragment_map.h"

namespace weft::patch {

struct Node : Instruction {
  uint32_t target_node = kNoIndex;   // of a direct jump that stays in the function
  uint32_t first_source = kNoIndex;  // the jumps that come here, linked by next_source
  uint32_t next_source = kNoIndex;
  bool pinned : 1 = false;         // control comes here by a route that cannot be redirected
  bool is_label : 1 = false;       // an indirect jump may come here
  bool dead : 1 = false;           // padding that never runs
  bool frameless : 1 = false;      // the return address is on top of the stack
  bool is_exit : 1 = false;        // a return or a tail jump
  bool never_returns : 1 = false;  // a call
  bool must_stay : 1 = false;      // a jump skips its lock prefix, or it has a trap

  bool IsShortJump() const { return field_size == 1; }
};

struct Body {
  struct Part {
    Fragment range;
    std::string_view
        bytes;  // from its start to the end of the section, or of the padding after that
  };

  std::vector<Part> parts;
  std::vector<Node> nodes;  // in order of address; the padding after each part is here too
  std::vector<FrameRow> rows;
  uint64_t address = 0;
  uint32_t entry = 0;  // the node where a call is logged

  std::vector<uint32_t> indirect_jumps;
  std::vector<uint64_t> offset_tables;        // of 32-bit distances from the table to labels
  std::vector<StoredPointer> label_pointers;  // sorted by slot
  bool entry_is_in_table = false;
  bool takes_labels = false;  // an instruction holds the address of a label

  std::string_view refusal;  // why it cannot be traced, if that is known
  bool patchable = true;     // if not, then not even a hook can go in

  void Refuse(std::string_view reason) {
    if (refusal.empty()) refusal = reason;
  }

  // Leaves only single instructions to be replaced, which is safe whatever jumps where.
  void PinEverything();

  // kNoIndex unless an instruction starts there.
  uint32_t NodeAt(uint64_t at) const;
  const Part* PartAt(uint64_t at) const;
  std::string_view BytesOf(uint32_t node) const;
  const FrameShape* ShapeAt(uint64_t at) const;
  bool HasShapeAt(uint64_t at, const FrameShape& shape) const {
    const FrameShape* there = ShapeAt(at);
    return there != nullptr && *there == shape;
  }

  bool Adjoins(uint32_t node) const {
    return node > 0 && node < nodes.size() && nodes[node - 1].end() == nodes[node].address;
  }
  bool IsFallenInto(uint32_t node) const {
    return Adjoins(node) && !nodes[node - 1].dead && !nodes[node - 1].never_returns &&
           nodes[node - 1].FallsThrough();
  }

  bool IsOnlyFallenInto(uint32_t node) const {
    return IsFallenInto(node) && !nodes[node].pinned && nodes[node].first_source == kNoIndex;
  }

  // Whether the code that runs straight into this node takes down a frame.
  bool FollowsEpilogue(uint32_t node) const;
};

}  // namespace weft::patch
