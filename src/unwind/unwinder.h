// Turns registers and a copy of the stack into frames. A caller is proved or it is left out.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/range_map.h"
#include "unwind/registers.h"
#include "unwind/unwind_table.h"

namespace weft {

class JitProcess;

// What is mapped at a range of addresses.
struct Code {
  uint64_t bias = 0;                   // address minus file offset
  std::shared_ptr<UnwindTable> table;  // null if there is no file to read
  bool file_is_missing = false;        // as opposed to code that never had one
  uint32_t module = 0;                 // the caller's own number for it; zero is "unknown"
  bool is_hidden = false;              // weft's own: it is unwound through, and yields no frame
  bool is_v8 = false;  // V8 generated it, or it is the file that holds V8's builtins
  std::shared_ptr<JitProcess> generator;  // for generated code: the process that can name it
};

using CodeMap = RangeMap<Code>;

struct UnwoundFrame {
  uint32_t module = 0;
  uint64_t offset = 0;  // for a caller, within its call instruction

  bool operator==(const UnwoundFrame&) const = default;
};

// Null unless the frame is of generated code, in which case its offset is its address.
inline const Code* GeneratedCodeOf(const UnwoundFrame& frame, const CodeMap& code) {
  const CodeMap::Range* range = code.Find(frame.offset);
  const bool is_it =
      range != nullptr && range->value.generator && range->value.module == frame.module;
  return is_it ? &range->value : nullptr;
}

enum class UnwindEnd : uint8_t {
  kRoot,            // the stack is whole
  kOutOfStack,      // the rest was not in the copy
  kNoRule,          // nothing says where the caller is
  kUnreadable,      // the file that would say is gone, or has changed
  kNoLinkRegister,  // the caller is in that register, which /proc does not tell
};

// What helps a walk through generated code, which has no CFI.
class GeneratedCodeGuide {
 public:
  virtual ~GeneratedCodeGuide() = default;

  // For an address that the code map lacks. Null if there is no generated code either.
  virtual const CodeMap::Range* FindUnmapped(uint64_t address) = 0;

  // Whether the function that was interrupted there has a frame at that point, if that is known.
  virtual std::optional<bool> HasFrame(const Code& code, uint64_t address) = 0;
};

// Replaces `frames` innermost first. There is one at least, unless all are hidden.
UnwindEnd Unwind(const CodeMap& code, const Registers& registers, std::string_view stack,
                 std::vector<UnwoundFrame>& frames, GeneratedCodeGuide* guide = nullptr);

// A frame whose caller is known.
struct ActiveCall {
  uint64_t address = 0;  // for a caller, within its call instruction
  uint64_t caller_stack_pointer = 0;
};

// Innermost first.
std::vector<ActiveCall> UnwindCalls(const CodeMap& code, const Registers& registers,
                                    std::string_view stack);

}  // namespace weft
