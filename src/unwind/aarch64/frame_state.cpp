#include "unwind/aarch64/frame_state.h"

#include <deque>
#include <utility>
#include <vector>

namespace weft {
namespace {

constexpr uint64_t kLongestTracedFunction = 64 << 10;

bool IsSumWithConstant(ArmWord word) { return word.Is(0xbf800000, 0x91000000); }

// By a register, a mask, or the length of a vector.
bool MovesStackByUnknown(ArmWord word) {
  return word.target_register() == kStackPointer &&
         (word.Is(0xbfe00000, 0x8b200000) || word.Is(0xff800000, 0x92000000) ||
          word.Is(0xffa0f800, 0x04205000));
}

bool EndsBlock(ArmWord word) {
  const bool is_trap = word.Is(0xffe0001f, 0xd4200000) || word.bits == 0;
  return word.IsDirectJump() || word.IsIndirectJump() || word.IsReturn() || is_trap;
}

// Jump tables and exceptions lead to code that no branch names, and do so within the frame.
FrameState FromStartOfBlock(const ElfFile& elf, uint64_t entry, uint64_t address,
                            FrameState state) {
  uint64_t at = address;
  while (at > entry && !EndsBlock(ArmWord::At(elf, at - ArmWord::kSize))) at -= ArmWord::kSize;
  for (; at < address; at += ArmWord::kSize) state.Apply(ArmWord::At(elf, at));
  return state;
}

}  // namespace

std::optional<FrameState> FrameState::At(const ElfFile& elf, uint64_t entry, uint64_t address) {
  const std::string_view code = elf.BytesAt(entry, kLongestTracedFunction);
  if (address - entry >= code.size()) return std::nullopt;
  std::vector<bool> seen(kLongestTracedFunction / ArmWord::kSize);
  std::optional<FrameState> in_body;
  // A call may never return, so the way with the fewest calls is believed.
  std::deque<std::pair<uint64_t, FrameState>> ways = {{entry, {}}};
  while (!ways.empty()) {
    auto [at, state] = ways.front();
    ways.pop_front();
    if (at == address) return state;
    const uint64_t offset = at - entry;
    if (offset >= code.size() || seen[offset / ArmWord::kSize]) continue;
    seen[offset / ArmWord::kSize] = true;
    const ArmWord word = ArmWord::Of(code.substr(offset));
    state.Apply(word);
    if (!in_body && state.has_record_ && (word.IsCall() || word.IsIndirectJump())) in_body = state;
    if (word.IsCall()) {
      if (state.has_saved_link()) ways.emplace_back(at + ArmWord::kSize, state);
      continue;
    }
    if (const std::optional<uint64_t> target = word.BranchTarget(at))
      ways.emplace_front(*target, state);
    if (!EndsBlock(word)) ways.emplace_front(at + ArmWord::kSize, state);
  }
  if (!in_body) return std::nullopt;
  const FrameState state = FromStartOfBlock(elf, entry, address, *in_body);
  const bool is_in_epilogue = state.depth_ >= 0 && state.depth_ <= in_body->depth_;
  return state.has_record_ || is_in_epilogue ? std::optional(state) : std::nullopt;
}

bool FrameState::IsChangedBy(ArmWord word) {
  FrameState state;
  state.has_record_ = true;
  state.Apply(word);
  return state.depth_ != 0 || !state.has_record_;
}

void FrameState::Apply(ArmWord word) {
  if (const std::optional<ArmTransfer> transfer = ArmTransfer::Of(word)) {
    ApplyTransfer(*transfer);
  } else if (IsSumWithConstant(word)) {
    const int64_t size = int64_t{word.Field(10, 12)} << (12 * word.Field(22, 1));
    ApplySum(word.target_register(), word.base_register(), word.Field(30, 1) != 0 ? -size : size);
  } else if (MovesStackByUnknown(word)) {
    depth_ = record_height_ = std::nullopt;
  }
}

void FrameState::ApplyTransfer(const ArmTransfer& transfer) {
  const auto [first, second] = transfer.registers;
  if (transfer.loads && (first == kFramePointer || second == kFramePointer)) has_record_ = false;
  if (transfer.base != kStackPointer) return;
  if (!transfer.loads) {
    Save(first, transfer.offset);
    Save(second, transfer.offset + 8);
    if (first == kFramePointer && second == kReturnAddress && !has_record_) {
      record_height_ = transfer.offset;
    }
  }
  MoveStackPointer(transfer.base_change);
}

void FrameState::ApplySum(unsigned target, unsigned base, int64_t addend) {
  if (target == kFramePointer) {
    has_record_ = base == kStackPointer && record_height_ == addend;
    record_depth_ = depth_ ? std::optional(*depth_ - addend) : std::nullopt;
  } else if (target == kStackPointer && base == kStackPointer) {
    MoveStackPointer(addend);
  } else if (target == kStackPointer && base == kFramePointer && has_record_) {
    depth_ = record_depth_;
    record_height_ = 0;
    MoveStackPointer(addend);
  } else if (target == kStackPointer) {
    depth_ = record_height_ = std::nullopt;
  }
}

void FrameState::Save(unsigned number, int64_t height) {
  const size_t index = number - kCalleeSaved.front();
  if (index >= slots_.size() || slots_[index] != 0 || !depth_) return;
  const int64_t slot = height - *depth_;
  if (slot < 0 && std::in_range<int16_t>(slot)) {
    slots_[index] = static_cast<int16_t>(slot);
  } else if (slot < 0) {
    depth_.reset();  // no Rule could say where it is
  }
}

void FrameState::MoveStackPointer(int64_t by) {
  if (record_height_) *record_height_ -= by;
  if (!depth_) return;
  *depth_ -= by;
  for (int16_t& slot : slots_) {
    if (slot < -*depth_) slot = 0;  // it is back in its register
  }
}

Rule FrameState::ToRule() const {
  const std::optional<int64_t> offset = has_record_ ? record_depth_ : depth_;
  if (!offset || *offset < 0 || !std::in_range<int32_t>(*offset)) {
    return {.kind = has_record_ ? Rule::Kind::kFrameChain : Rule::Kind::kUnknown};
  }
  Rule rule = Rule::FromStackPointer(static_cast<int32_t>(*offset), slots_.back());
  if (has_record_) rule.cfa_register = kFramePointer;
  for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
    if (slots_[i] != 0) rule.saved |= 1U << i;
    rule.saved_offsets[i] = slots_[i];
  }
  return rule;
}

}  // namespace weft
