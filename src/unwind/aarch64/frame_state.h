// What a function's own instructions have done to the stack by the time they reach one place.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "binary/arm_code.h"
#include "unwind/rule.h"

namespace weft {

class FrameState {
 public:
  // Follows the branches from the function's entry. Nothing if none leads to the address.
  static std::optional<FrameState> At(const ElfFile& elf, uint64_t entry, uint64_t address);

  // Whether the instruction moves the stack pointer or reloads the frame pointer.
  static bool IsChangedBy(ArmWord word);

  void Apply(ArmWord word);
  Rule ToRule() const;

  // Whether x29 points at the saved x29 and x30.
  bool has_record() const { return has_record_; }
  bool has_saved_link() const { return slots_.back() != 0 || has_record_; }

  // Of the stack pointer, below the canonical frame address (CFA).
  std::optional<int64_t> depth() const { return depth_; }

  // Of the saved x29 and x30, above the stack pointer.
  std::optional<int64_t> record_height() const { return record_height_; }

 private:
  void ApplyTransfer(const ArmTransfer& transfer);
  void ApplySum(unsigned target, unsigned base, int64_t addend);
  void Save(unsigned number, int64_t height);
  void MoveStackPointer(int64_t by);

  std::optional<int64_t> depth_ = 0;
  std::optional<int64_t> record_height_;
  std::optional<int64_t> record_depth_;
  bool has_record_ = false;
  std::array<int16_t, kCalleeSaved.size() + 1> slots_{};  // of x19 to x30, from the CFA
};

}  // namespace weft
