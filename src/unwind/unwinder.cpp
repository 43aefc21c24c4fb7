#include "unwind/unwinder.h"

#include <algorithm>
#include <bit>

#include "unwind/dwarf_expression.h"
#include "unwind/without_cfi.h"

namespace weft {
namespace {

// Every frame takes a word of the copy, which is under 64 KiB; only a cycle can give more.
constexpr size_t kMaxFrames = 8192;

constexpr Rule kGeneratedCodeRule{.kind = Rule::Kind::kAssumedChain};
constexpr Rule kMissingFileRule{.kind = Rule::Kind::kUnreadable};
constinit const CodeMap::Range kUnmapped{};

constexpr uint64_t Bit(unsigned number) { return uint64_t{1} << number; }

// Pointer authentication signs a return address in the bits above the address space. The size of
// that varies with the kernel, but stacks and libraries lie in its upper half.
uint64_t MaskOfAddresses(const CodeMap& code, uint64_t stack_pointer) {
  if (!kHasLinkRegister) return ~uint64_t{0};
  const uint64_t highest = code.ranges().empty() ? 0 : code.ranges().back().start;
  return ~uint64_t{0} >> std::countl_zero(highest | (stack_pointer << 8 >> 8) | UINT32_MAX);
}

class Walk {
 public:
  Walk(const CodeMap& code, const Registers& registers, std::string_view stack,
       GeneratedCodeGuide* guide)
      : code_(code),
        guide_(guide),
        registers_(registers),
        stack_{registers.sp(), stack},
        address_mask_(MaskOfAddresses(code, registers.sp())) {}

  // `on_step` is called once the caller of the last frame is known.
  template <typename OnStep>
  UnwindEnd Run(std::vector<UnwoundFrame>& frames, const OnStep& on_step) {
    if (!Locate()) range_ = &kUnmapped;
    if (const Code& code = range_->value; MayBeNewThread(registers_) && code.table &&
                                          code.table->StartsThread(registers_.pc - code.bias)) {
      UnwoundFrame& frame = frames.emplace_back();
      frame.module = code.module;
      frame.offset = registers_.pc - code.bias;
      return UnwindEnd::kRoot;
    }
    for (size_t steps = 1;; ++steps) {
      const Code& code = range_->value;
      const uint64_t offset = registers_.pc - code.bias;
      const Rule& without_table = code.file_is_missing ? kMissingFileRule : kGeneratedCodeRule;
      const Rule& rule = code.table ? code.table->RuleAt(offset, after_call_) : without_table;
      // These two are returned to at their first instruction; no call comes before it.
      const bool within_call = after_call_ && rule.kind != Rule::Kind::kSignalFrame &&
                               rule.kind != Rule::Kind::kPlantedRoot;
      if (!code.is_hidden) {
        UnwoundFrame& frame = frames.emplace_back();
        frame.module = code.module;
        frame.offset = offset - (within_call ? 1 : 0);
      }

      const uint64_t callee_sp = registers_.sp();
      const bool was_interrupted = !after_call_;
      if (!Step(rule)) return end_;
      if (!code.is_hidden) on_step(frames.back().offset + code.bias, registers_.sp());
      const bool climbed =
          registers_.sp() > callee_sp || (was_interrupted && registers_.sp() == callee_sp);
      if ((after_call_ && !climbed) || steps >= kMaxFrames || !Locate()) {
        return UnwindEnd::kNoRule;
      }
    }
  }

 private:
  bool Locate() {
    if (!range_->Contains(registers_.pc)) range_ = Find(registers_.pc);
    return range_ != nullptr;
  }

  const CodeMap::Range* Find(uint64_t address) const {
    const CodeMap::Range* range = code_.Find(address);
    return range != nullptr || guide_ == nullptr ? range : guide_->FindUnmapped(address);
  }

  bool Stop(UnwindEnd end) {
    end_ = end;
    return false;
  }

  bool Step(const Rule& rule) {
    if (rule.kind == Rule::Kind::kSimple) {
      const bool lacks_base = !kFrameRecordEndsFrame && !InSet(known_, rule.cfa_register);
      return lacks_base ? StepWithoutStackPointer(rule) : StepSimple(rule);
    }
    switch (rule.kind) {
      case Rule::Kind::kRoot:
      case Rule::Kind::kPlantedRoot: return Stop(UnwindEnd::kRoot);
      case Rule::Kind::kUnreadable: return Stop(UnwindEnd::kUnreadable);
      case Rule::Kind::kGeneral:
      case Rule::Kind::kSignalFrame: return StepGeneral(range_->value.table->Row(rule));
      default: break;
    }
    const Rule::Kind kind = rule.kind;  // looking up another rule may move this one
    if (!after_call_ && !HasJustMadeFrame() && (IsFrameless() || IsFramelessBuiltin(kind))) {
      return StepFrameless();
    }
    if (kind == Rule::Kind::kAssumedChain) return StepAssumedFrame();
    return kind == Rule::Kind::kFrameChain ? StepFramePointer() : Stop(UnwindEnd::kNoRule);
  }

  uint64_t Unsigned(uint64_t address) const {
    return kHasLinkRegister ? address & address_mask_ : address;
  }

  bool ReturnAddress(const Rule& rule, uint64_t cfa, uint64_t& address) const {
    if (rule.return_offset == 0) {
      address = Unsigned(registers_.values[kReturnAddress]);
      return InSet(known_, kReturnAddress);
    }
    if (!stack_.Read(cfa + rule.return_offset, address)) return false;
    address = Unsigned(address);
    return true;
  }

  bool StepSimple(const Rule& rule) {
    if (!InSet(known_, rule.cfa_register)) return Stop(UnwindEnd::kNoRule);
    const uint64_t cfa = registers_.values[rule.cfa_register] + rule.cfa_offset;
    if (!ReturnAddress(rule, cfa, registers_.pc)) return Stop(UnwindEnd::kOutOfStack);
    known_ = (known_ & kPreservedRegisters) | Bit(kStackPointer);
    // A slot below the copy has been popped already, so the live register is the right one.
    for (unsigned left = rule.saved; left != 0; left &= left - 1) {
      const int index = std::countr_zero(left);
      const unsigned number = kCalleeSaved[index];
      if (stack_.Read(cfa + rule.saved_offsets[index], registers_.values[number]))
        known_ |= Bit(number);
    }
    registers_.values[kStackPointer] = cfa;
    after_call_ = true;
    // Thread and coroutine libraries without CFI of their own end a stack with a null address.
    return registers_.pc != 0 ||
           Stop(rule.return_offset != 0 ? UnwindEnd::kRoot : UnwindEnd::kNoLinkRegister);
  }

  // A frame record does not say where its frame ends, so the stack pointer is only a lower bound.
  bool StepWithoutStackPointer(Rule rule) {
    if (rule.cfa_register != kStackPointer) return Stop(UnwindEnd::kNoRule);
    const Code& code = range_->value;
    static_assert(kFrameRecordEndsFrame || kCalleeSaved.back() == kFramePointer);
    if (code.table->HasFrameRecord(registers_.pc - code.bias)) {
      rule.cfa_register = kFramePointer;
      rule.cfa_offset = -rule.saved_offsets.back();
      return StepSimple(rule);
    }
    // Generated code puts its record at the end. What that leads to must follow a call.
    if (!was_generated_) return Stop(UnwindEnd::kNoRule);
    known_ |= Bit(kStackPointer);
    if (!StepSimple(rule)) {
      return Stop(end_ == UnwindEnd::kRoot ? UnwindEnd::kNoRule : end_);
    }
    const CodeMap::Range* caller = Find(registers_.pc);
    UnwindTable* table = caller != nullptr ? caller->value.table.get() : nullptr;
    return table == nullptr || table->FollowsCall(registers_.pc - caller->value.bias) ||
           Stop(UnwindEnd::kNoRule);
  }

  // With a link register, nothing shows whether the function has taken room on the stack.
  bool StepFrameless() {
    if (!StepSimple(kEntryRule)) return false;
    if (kHasLinkRegister) known_ &= ~Bit(kStackPointer);
    was_generated_ = !range_->value.table;
    return true;
  }

  // The link register keeps the return address until the function's first call.
  bool HasJustMadeFrame() const {
    uint64_t saved = 0;
    return kHasLinkRegister && stack_.Read(registers_.values[kFramePointer] + 8, saved) &&
           Unsigned(saved) == Unsigned(registers_.values[kReturnAddress]);
  }

  bool StepGeneral(const CfiRow& row) {
    ExpressionInput input{registers_, known_, stack_};
    const std::optional<uint64_t> cfa = Evaluate(row.cfa, input);
    if (!cfa) return Stop(UnwindEnd::kOutOfStack);
    input.cfa = *cfa;

    Registers caller = registers_;
    caller.values[kStackPointer] = *cfa;
    uint64_t known =
        (known_ & (kPreservedRegisters | Bit(row.return_address_register))) | Bit(kStackPointer);
    for (unsigned number = 0; number < kRegisterCount; ++number) {
      const DwarfExpression& location = row.registers[number].location;
      if (location.empty()) continue;
      std::optional<uint64_t> value = Evaluate(location, input);
      if (value && (YieldsValue(location) || stack_.Read(*value, *value))) {
        caller.values[number] = *value;
        known |= Bit(number);
      } else if (number == row.return_address_register) {
        return Stop(UnwindEnd::kOutOfStack);
      }
    }
    if (!InSet(known, row.return_address_register)) return Stop(UnwindEnd::kNoRule);
    caller.pc = Unsigned(caller.values[row.return_address_register]);
    registers_ = caller;
    known_ = row.signal_frame ? known : known & kPreservedRegisters;
    after_call_ = !row.signal_frame;
    return true;
  }

  // A function that has pushed nothing has its return address where the call left it.
  bool IsFrameless() const {
    const Code& code = range_->value;
    uint64_t address = 0;
    return code.table != nullptr &&
           ReturnAddress(kEntryRule, registers_.sp() + kEntryRule.cfa_offset, address) &&
           range_->Contains(address) &&
           code.table->IsReturnFrom(address - code.bias, registers_.pc - code.bias);
  }

  // V8's builtins have no CFI, and most make a frame only on their slow paths. Such a frame has a
  // small number below its link, where that of a JavaScript function has a pointer.
  bool IsFramelessBuiltin(Rule::Kind kind) const {
    constexpr uint64_t kFrameTypes = 256;
    uint64_t top = 0;
    if (!range_->value.is_v8 || !range_->value.table ||
        !ReturnAddress(kEntryRule, registers_.sp() + kEntryRule.cfa_offset, top))
      return false;
    const CodeMap::Range* caller = code_.Find(top);
    if (caller == nullptr || !caller->value.is_v8) return false;
    if (const Code& code = caller->value; code.table) {
      const Rule::Kind of_caller = code.table->RuleAt(top - code.bias, true).kind;
      if (of_caller != Rule::Kind::kFrameChain && of_caller != Rule::Kind::kAssumedChain)
        return false;
    }
    uint64_t type = 0;
    const uint64_t frame = registers_.values[kFramePointer];
    return kind == Rule::Kind::kUnknown || (stack_.Read(frame - 8, type) && type >= kFrameTypes);
  }

  // If this code keeps no frame, the frame pointer is its caller's, and following it would pass
  // that caller's caller off as this one's. So stop at any sign of that.
  bool StepAssumedFrame() {
    const bool is_guided = guide_ != nullptr && range_->value.generator;
    uint64_t top = 0;
    if (!after_call_ && ReturnAddress(kEntryRule, registers_.sp() + kEntryRule.cfa_offset, top)) {
      if (code_.Find(top) != nullptr) {
        // Within a frame, that is left over from an earlier call.
        const auto has_frame =
            is_guided ? guide_->HasFrame(range_->value, registers_.pc) : std::nullopt;
        if (!has_frame && !HasJustMadeFrame()) return Stop(UnwindEnd::kNoRule);
        if (has_frame == false) return StepFrameless();
      }
      // It has pushed its caller's frame pointer, and has yet to point at that.
      if (uint64_t above = 0; kFrameRecordEndsFrame && top == registers_.values[kFramePointer] &&
                              stack_.Read(registers_.sp() + 8, above) &&
                              code_.Find(above) != nullptr) {
        registers_.values[kFramePointer] = registers_.sp();
      }
    }
    const UnwindTable* callee = range_->value.table.get();
    if (!StepFramePointer()) return false;
    // V8 calls its own dispatcher, which jumps to the generated code.
    if (range_->value.is_v8) return true;
    const CodeMap::Range* caller = code_.Find(registers_.pc);
    UnwindTable* table = caller != nullptr ? caller->value.table.get() : nullptr;
    const bool called_another = table != nullptr && table != callee &&
                                table->CallsOwnFunction(registers_.pc - caller->value.bias);
    return !called_another || Stop(UnwindEnd::kNoRule);
  }

  bool StepFramePointer() {
    const uint64_t frame = registers_.values[kFramePointer];
    // A null link ends a chain; but a null in a register that is no link proves nothing.
    if (frame == 0 && linked_sp_ == registers_.sp()) return Stop(UnwindEnd::kRoot);
    if (frame < registers_.sp() || frame % 8 != 0) return Stop(UnwindEnd::kNoRule);
    if (!stack_.Read(frame, registers_.values[kFramePointer]) ||
        !stack_.Read(frame + 8, registers_.pc)) {
      return Stop(UnwindEnd::kOutOfStack);
    }
    registers_.pc = Unsigned(registers_.pc);
    was_generated_ = !range_->value.table;
    linked_sp_ = registers_.values[kStackPointer] = frame + 16;
    known_ = Bit(kFramePointer) | (kFrameRecordEndsFrame ? Bit(kStackPointer) : 0);
    after_call_ = true;
    return true;
  }

  const CodeMap& code_;
  GeneratedCodeGuide* guide_;
  const CodeMap::Range* range_ = &kUnmapped;
  Registers registers_;
  uint64_t known_ = kAllRegisters;
  StackCopy stack_;
  uint64_t address_mask_;
  bool after_call_ = false;
  bool was_generated_ = false;  // the last frame that was left without a rule
  uint64_t linked_sp_ = 0;      // of the last frame that was reached through a frame pointer
  UnwindEnd end_ = UnwindEnd::kNoRule;
};

}  // namespace

UnwindEnd Unwind(const CodeMap& code, const Registers& registers, std::string_view stack,
                 std::vector<UnwoundFrame>& frames, GeneratedCodeGuide* guide) {
  // The copy was made on another CPU, and each step would otherwise wait for its own cache miss.
  for (size_t at = 0; at < std::min<size_t>(stack.size(), 2048); at += 64) {
    __builtin_prefetch(&stack[at]);
  }
  frames.clear();
  return Walk(code, registers, stack, guide).Run(frames, [](uint64_t, uint64_t) {});
}

std::vector<ActiveCall> UnwindCalls(const CodeMap& code, const Registers& registers,
                                    std::string_view stack) {
  std::vector<UnwoundFrame> frames;
  std::vector<ActiveCall> calls;
  Walk(code, registers, stack, nullptr).Run(frames, [&](uint64_t address, uint64_t stack_pointer) {
    calls.push_back({address, stack_pointer});
  });
  return calls;
}

}  // namespace weft
