// The stack frame at one point in the code: what it can be trusted to hold.
#pragma once

#include <cstdint>
#include <optional>

#include "debuginfo/code_point.h"
#include "expr/probed_module.h"
#include "expr/term.h"

namespace weft {

// The key under which a register's value at the entry is kept for the function's later lines.
Term SavedKey(const Term& cfa, uint64_t entry, unsigned number);

class CodeFrame {
 public:
  CodeFrame(ProbedModule& module, CodePoint point);

  ProbedModule& module() const { return module_; }
  const CodePoint& point() const { return point_; }
  uint64_t entry() const { return entry_; }
  bool IsAtEntry() const { return point_.address == entry_; }

  // A location that holds for "all" of a function holds only after its prologue.
  bool IsInPrologue() const;

  // Whether the stack and frame pointers are as they are in the function's body, and so as any
  // location that is relative to them assumes.
  bool IsSettled();
  bool KeepsFramePointer();

  Term Cfa();
  Term Base();  // for DW_OP_fbreg
  Term AtEntry(unsigned number);

  enum class Safety : uint8_t { kWild, kSafe, kOverwritten };
  Safety SafetyOf(const Term& address, uint64_t size);

 private:
  uint64_t PrologueEnd() const;
  const DwarfExpression& SettledRule();

  ProbedModule& module_;
  CodePoint point_;
  uint64_t entry_ = 0;
  DwarfExpression rule_;
  std::optional<Term> cfa_;
  std::optional<Term> base_;
};

}  // namespace weft
