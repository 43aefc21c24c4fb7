// Entries and exits are too many for the general Event, and have a compact form of their own.
#pragma once

#include <cstdint>
#include <string_view>

namespace weft {

// The numbers are stored in recordings.
enum class CallEdge : uint8_t {
  kEnter = 0,
  kReturn = 1,
  kTailCall = 2,      // the function leaves by a jump
  kEnterUntimed = 3,  // a call into a library, whose return will not be seen
};

// What befell a thread between two of its events. The numbers are stored in recordings.
enum class ThreadMark : uint8_t {
  kEventsLost = 1,
  kExited = 2,       // the thread or its process ended by its own will
  kReplaced = 3,     // by exec
  kKilled = 4,       // by a crash or a signal
  kLeftRunning = 5,  // weft stopped tracing it; a kJoined may follow
  // Weft began to trace it, or began again. The entries that follow at this very time are of calls
  // that were already open, outermost first.
  kJoined = 6,
};

struct CallEvent {
  uint64_t time_ns = 0;
  uint32_t site = 0;           // a function's number and an edge
  uint32_t stack_pointer = 0;  // the low bits of the address of the call's return address

  uint32_t function() const { return site >> 2; }
  CallEdge edge() const { return static_cast<CallEdge>(site & 3); }
};

constexpr uint32_t CallSite(uint32_t function, CallEdge edge) {
  return (function << 2) | static_cast<uint32_t>(edge);
}

// A filter may drop the events that showed a call to be left without an exit, or to go on. It then
// writes a kReturn with one of these added to the call's stack pointer.
inline constexpr uint32_t kLeftHint = 1;
inline constexpr uint32_t kResumedHint = 2;

// Holds the frames that stand for calls into libraries, as seen from the caller.
inline constexpr std::string_view kLibraryCallModule = "[libcall]";

}  // namespace weft
