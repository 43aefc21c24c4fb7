#include "patch/aarch64/frame_shapes.h"

#include "binary/arm_code.h"
#include "patch/aarch64/instruction.h"

namespace weft::patch {
namespace {

// By how much a store lowers the stack pointer before it writes there; otherwise zero.
int64_t RoomTakenByStore(ArmWord word) {
  const std::optional<ArmTransfer> transfer = ArmTransfer::Of(word);
  if (!transfer || transfer->loads || transfer->base != kStackOrZero) return 0;
  return transfer->offset == transfer->base_change ? -transfer->offset : 0;
}

}  // namespace

FrameShape ShapeAtStart(FrameShape stated, std::string_view code) {
  FrameShape bare = stated;
  bare.cfa_offset = 0;
  if (!IsFrameless(bare) || stated.saved_registers != 0 || stated.return_offset != 0) return stated;
  for (size_t at = 0; stated != bare && at + kWordSize <= code.size(); at += kWordSize) {
    const ArmInstruction one = DecodeWord(WordIn(code, at), at);
    if (one.stack_move() != StackMove::kNone) {
      return RoomTakenByStore({one.word}) == stated.cfa_offset ? bare : stated;
    }
    if (one.flow != ArmFlow::kNext) break;
  }
  return stated;
}

bool MayPrecedeUnwindEntry(std::string_view code) {
  for (; code.size() >= kWordSize; code.remove_prefix(kWordSize)) {
    const ArmInstruction one = DecodeWord(WordIn(code), 0);
    if (one.word != kNoOp && !one.IsBranchMark()) return false;
  }
  return code.empty();
}

}  // namespace weft::patch
