// Turns registers and a copy of the stack into frames. A caller is proved or it is left out.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/range_map.h"
#include "unwind/registers.h"
#include "unwind/unwind_table.h"

namespace weft {

// What is mapped at a range of addresses.
struct Code {
  uint64_t bias = 0;                   // address minus file offset
  std::shared_ptr<UnwindTable> table;  // null if there is no file to read
  bool file_is_missing = false;        // as opposed to code that never had one
  uint32_t module = 0;                 // the caller's own number for it; zero is "unknown"
  bool is_hidden = false;              // weft's own: it is unwound through, and yields no frame
};

using CodeMap = RangeMap<Code>;

struct UnwoundFrame {
  uint32_t module = 0;
  uint64_t offset = 0;  // for a caller, within its call instruction

  bool operator==(const UnwoundFrame&) const = default;
};

enum class UnwindEnd : uint8_t {
  kRoot,        // the stack is whole
  kOutOfStack,  // the rest was not in the copy
  kNoRule,      // nothing says where the caller is
  kUnreadable,  // the file that would say is gone, or has changed
};

// Replaces `frames` innermost first. There is one at least, unless all are hidden.
UnwindEnd Unwind(const CodeMap& code, const Registers& registers, std::string_view stack,
                 std::vector<UnwoundFrame>& frames);

// A frame whose caller is known.
struct ActiveCall {
  uint64_t address = 0;  // for a caller, within its call instruction
  uint64_t caller_stack_pointer = 0;
};

// Innermost first.
std::vector<ActiveCall> UnwindCalls(const CodeMap& code, const Registers& registers,
                                    std::string_view stack);

}  // namespace weft
