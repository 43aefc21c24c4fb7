// The small programs that fetch a probe's values inside the target. They only copy bytes and work
// out addresses and conditions; the recorder makes values of the bytes. A program fills this:
//
//   | for the inputs, and then for each read: where its valid bytes end | inputs | reads |
#pragma once

#include <cstdint>

namespace weft {

enum class Arithmetic : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kDivideUnsigned,
  kModuloUnsigned,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kShiftRightSigned,
  kEqual,
  kLess,
  kLessUnsigned,
};

// False if there is no result, as of a division by zero.
constexpr bool Calculate(Arithmetic operation, uint64_t a, uint64_t b, uint64_t& result) {
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  switch (operation) {
    case Arithmetic::kAdd: result = a + b; break;
    case Arithmetic::kSubtract: result = a - b; break;
    case Arithmetic::kMultiply: result = a * b; break;
    case Arithmetic::kDivide:
      if (b == 0) return false;
      result = signed_b == -1 ? 0 - a : static_cast<uint64_t>(signed_a / signed_b);
      break;
    case Arithmetic::kDivideUnsigned:
    case Arithmetic::kModuloUnsigned:
      if (b == 0) return false;
      result = operation == Arithmetic::kDivideUnsigned ? a / b : a % b;
      break;
    case Arithmetic::kAnd: result = a & b; break;
    case Arithmetic::kOr: result = a | b; break;
    case Arithmetic::kXor: result = a ^ b; break;
    case Arithmetic::kShiftLeft: result = b < 64 ? a << b : 0; break;
    case Arithmetic::kShiftRight: result = b < 64 ? a >> b : 0; break;
    case Arithmetic::kShiftRightSigned: result = signed_a >> (b < 64 ? b : 63); break;
    case Arithmetic::kEqual: result = a == b ? 1 : 0; break;
    case Arithmetic::kLess: result = signed_a < signed_b ? 1 : 0; break;
    case Arithmetic::kLessUnsigned: result = a < b ? 1 : 0; break;
  }
  return true;
}

// A stack machine. Bytes that were not read spoil what is computed from them, up to the step that
// uses it: a read then gets nothing, and a condition fails.
enum class FetchOp : uint8_t {
  kConstant,
  kData,  // `size` bytes at `offset`, of read `index`
  kThreadPointer,
  kCalculate,  // `index` is an Arithmetic
  kSelect,     // takes a condition, a value for true and one for false
  // These five take a word, and fill `size` bytes at `offset` as read `index`.
  kStore,     // with that word
  kCopy,      // from memory that is sure to be there
  kRead,      // through the kernel, at the next kFlush
  kReadText,  // likewise; a NUL makes the rest count as read
  kRecall,    // what kSave has put under that key
  kFlush,
  kSave,     // takes a key and a value
  kRequire,  // ends the program, with no event, unless what it takes is true
  kStack,    // takes the stack pointer, and logs up to `number` bytes from there before the event
  kEnd,
};

struct FetchStep {
  FetchOp op{};
  uint8_t index = 0;
  uint16_t offset = 0;
  uint32_t size = 0;
  uint64_t number = 0;
};

// The steps follow it.
struct FetchHeader {
  uint16_t size = 0;  // of all the data
  uint16_t inputs_offset = 0;
  uint16_t inputs = 0;  // words that the stub has pushed
  // The module's constants can be read with no system call. They start at the address in this
  // input.
  uint16_t constants_input = 0;
  uint64_t constants_size = 0;
};

using ValidEnd = uint16_t;

inline constexpr uint32_t kMostFetchInputs = 96;
inline constexpr uint32_t kMostFetchReads = 200;
inline constexpr uint32_t kDeepestFetchStack = 16;

// A piece of the stack is logged as an event of the same site. Its bytes follow this.
struct StackPiece {
  ValidEnd zero = 0;  // where a hit has the end of its inputs
  uint16_t size = 0;
  uint32_t offset = 0;
  uint64_t stack_pointer = 0;
};

}  // namespace weft
