#include "patch/x86_64/indirect_jumps.h"

#include <algorithm>
#include <array>

#include "patch/reasons.h"
#include "patch/x86_64/origins.h"

namespace weft::patch {
namespace {

// What the origins of a jump's target say; several can hold at once.
struct Evidence {
  bool label = false;       // it comes from one of the function's own tables
  bool pointer = false;     // it comes whole from somewhere else
  bool spilled = false;     // it comes from the stack, where anything may have been put
  bool arithmetic = false;  // it is computed in a way that is not understood
};

class JumpClassifier {
 public:
  explicit JumpClassifier(Body& body) : body_(body), finder_(body) {}

  bool Run() {
    std::vector<Evidence> evidence;
    for (const uint32_t jump : body_.indirect_jumps) {
      evidence.push_back(Examine(jump));
      if (evidence.back().arithmetic) return false;
    }
    const bool has_labels = std::ranges::any_of(body_.nodes, [](auto& n) { return n.is_label; });
    const bool labels_escape = body_.takes_labels || HasUnexplainedPointer();
    for (size_t i = 0; i < evidence.size(); ++i) {
      const uint32_t jump = body_.indirect_jumps[i];
      if (body_.nodes[jump].frameless) {
        ClassifyFrameless(jump, evidence[i], labels_escape || (has_labels && evidence[i].spilled));
      } else if (!has_labels) {
        return false;
      }
    }
    return true;
  }

 private:
  void ClassifyFrameless(uint32_t jump, const Evidence& evidence, bool may_be_label) {
    // A jump through a table to the entry would be counted as a call.
    if (evidence.label && !evidence.pointer && !body_.entry_is_in_table) return;
    if (evidence.label || (may_be_label && !body_.FollowsEpilogue(jump))) {
      return body_.Refuse(reason::kUnknownJump);
    }
    body_.nodes[jump].is_exit = true;
  }

  Evidence Examine(uint32_t jump) {
    if (body_.nodes[jump].frameless && body_.FollowsEpilogue(jump)) {
      const Evidence direct = Weigh(finder_.FindTarget(jump, OriginFinder::Paths::kDirect));
      if (direct.pointer && !direct.label) return direct;
    }
    return Weigh(finder_.FindTarget(jump));
  }

  Evidence Weigh(const Origins& origins) {
    Evidence evidence{.pointer = origins.arguments != 0, .arithmetic = !origins.complete};
    for (const Origin& origin : origins.made) {
      const MemoryOperand& memory = origin.operation.memory;
      switch (origin.operation.kind) {
        case Operation::Kind::kSum: WeighSum(origin, evidence); break;
        case Operation::Kind::kLoad:
          (IsLabelTableLoad(origin) ? evidence.label : evidence.pointer) = true;
          evidence.spilled |= memory.base == kRsp;
          break;
        case Operation::Kind::kConstant:
          (IsLabel(memory.displacement) ? evidence.label : evidence.pointer) = true;
          break;
        default:
          evidence.pointer = true;
          evidence.arithmetic |= body_.takes_labels && !body_.nodes[origin.node].IsCall();
      }
    }
    return evidence;
  }

  void WeighSum(const Origin& sum, Evidence& evidence) {
    if (IsOffsetTableSum(sum)) {
      evidence.label = true;
    } else {
      (IsRelocatedPointer(sum) ? evidence.pointer : evidence.arithmetic) = true;
    }
  }

  // As when the loader adds a module's base to the offset of a function in it.
  bool IsRelocatedPointer(const Origin& sum) {
    if (!body_.offset_tables.empty() || body_.takes_labels || !body_.label_pointers.empty())
      return false;
    const MemoryOperand& terms = sum.operation.memory;
    return std::ranges::all_of(std::array{terms.base, terms.index}, [&](RegisterNumber term) {
      return term == kNoRegister ||
             std::ranges::all_of(finder_.Find(sum.node, term).made, [](const Origin& origin) {
               const Operation::Kind kind = origin.operation.kind;
               const MemoryOperand& memory = origin.operation.memory;
               return (kind == Operation::Kind::kLoad && memory.base != kRsp) ||
                      (kind == Operation::Kind::kConstant && memory.displacement == 0);
             });
    });
  }

  bool IsLabel(uint64_t address) const {
    return address != body_.address && body_.PartAt(address) != nullptr;
  }

  std::vector<uint64_t> ConstantsIn(uint32_t node, RegisterNumber number) {
    std::vector<uint64_t> constants;
    if (number == kNoRegister) return constants;
    for (const Origin& origin : finder_.Find(node, number).made) {
      if (origin.operation.kind == Operation::Kind::kConstant) {
        constants.push_back(origin.operation.memory.displacement);
      }
    }
    return constants;
  }

  // A table's address plus one of its entries. Paths that cannot happen, as from a call that never
  // returns, add origins; so one that fits is enough.
  bool IsOffsetTableSum(const Origin& sum) {
    if (body_.offset_tables.empty()) return false;
    bool any_constant = false;
    bool any_table = false;
    for (const RegisterNumber term : {sum.operation.memory.base, sum.operation.memory.index}) {
      for (const uint64_t constant : ConstantsIn(sum.node, term)) {
        if (body_.PartAt(constant) != nullptr) return false;
        any_constant = true;
        any_table |= std::ranges::count(body_.offset_tables, constant) != 0;
      }
    }
    // With no constant at all, the table's address was kept on the stack.
    return any_table || (!any_constant && !body_.takes_labels);
  }

  bool IsLabelTableLoad(const Origin& load) {
    const MemoryOperand& memory = load.operation.memory;
    if (body_.label_pointers.empty()) return false;
    if (NoteLabelTable(memory.displacement)) return true;
    // With a frame the answer changes nothing, and an interpreter has hundreds of these.
    if (!body_.nodes[load.node].frameless) return false;
    return std::ranges::any_of(ConstantsIn(load.node, memory.base), [&](uint64_t base) {
      return NoteLabelTable(base + memory.displacement);
    });
  }

  bool NoteLabelTable(uint64_t slot) {
    if (!std::ranges::binary_search(body_.label_pointers, slot, {}, &StoredPointer::slot)) {
      return false;
    }
    label_tables_.push_back(slot);
    return true;
  }

  // Whether a label's address is stored other than in a table that a jump goes through.
  bool HasUnexplainedPointer() const {
    uint64_t next_slot = 0;
    for (const StoredPointer& pointer : body_.label_pointers) {
      if (pointer.slot != next_slot && std::ranges::count(label_tables_, pointer.slot) == 0) {
        return true;
      }
      next_slot = pointer.slot + sizeof(uint64_t);
    }
    return false;
  }

  Body& body_;
  OriginFinder finder_;
  std::vector<uint64_t> label_tables_;
};

}  // namespace

bool ClassifyIndirectJumps(Body& body) {
  return body.indirect_jumps.empty() || JumpClassifier(body).Run();
}

}  // namespace weft::patch
