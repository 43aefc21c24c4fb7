// What pairing makes of a thread's events: steps that always nest.
#pragma once

#include <cstdint>

namespace weft {

enum class StepKind : uint8_t {
  kEnter,      // opens a level
  kResume,     // opens a level, for a call that was suspended
  kExit,       // closes a level
  kSuspend,    // closes a level that was left with no exit; a kResume or a kAbandon follows
  kAbandon,    // a suspended call will not go on; it ended when it was suspended
  kUntimed,    // a call that has no exit
  kLoss,       // events are missing here
  kUnentered,  // the exit of a call that was open at a join, but not listed; it closes nothing
};

enum class Ending : uint8_t {
  kReturned,
  kTailCall,
  kUnwound,    // by an exception or longjmp
  kSuspended,  // on a stack of its own
  kLost,       // its exit may be among lost events
  kExited,     // its thread or process ended
  kReplaced,   // by exec
  kKilled,
  kRunning,  // when tracing stopped
  kClipped,  // at the end of the time range
};

struct CallStep {
  bool opens() const { return kind == StepKind::kEnter || kind == StepKind::kResume; }
  bool closes() const { return kind == StepKind::kExit || kind == StepKind::kSuspend; }
  bool counts_as_call() const { return kind == StepKind::kEnter && !began_earlier && !joined; }

  uint64_t time_ns = 0;
  uint64_t duration_ns = 0;  // so far, without the time in which it was suspended
  uint64_t call = 0;         // numbers the thread's calls
  uint32_t function = 0;
  uint32_t stack_pointer = 0;
  StepKind kind{};
  Ending ending{};             // for a kSuspend, the likeliest
  bool other_stack = false;    // it is the outermost call on another stack than the level above
  bool tail_called = false;    // it came straight after a tail call from its place
  bool began_earlier = false;  // than the time range
  bool joined = false;  // the call was open when weft joined the thread, and is timed from then
};

}  // namespace weft
