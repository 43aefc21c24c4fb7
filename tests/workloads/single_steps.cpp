// Sets the trap flag, so that a signal handler runs after every instruction of a few calls, and of
// whatever a tracer adds to them. As argv[1] says, the handler:
//   call       makes a call
//   backtrace  takes a backtrace, which must reach main
//   throw      throws at the Nth step, for each N in turn
//   jump       does the same with siglongjmp
// In the last two, step_outer and step_leaf may be cut off before they count themselves.
#include <execinfo.h>
#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <string_view>

#include "counted.h"

static std::string_view mode;
static volatile long steps_left;
static volatile bool inside;
static void* return_to_main;
static sigjmp_buf landing;

COUNTED_LEAF(step_in_handler)
COUNTED_LEAF(step_leaf)
COUNTED_LEAF(step_after)

COUNTED(void, step_outer)() {
  COUNT(step_outer);
  step_leaf();
  step_leaf();
}

COUNTED(void, step_handler)(int) {
  COUNT(step_handler);
  step_in_handler();
  if (mode == "backtrace") {
    void* frames[32];
    void** end = frames + backtrace(frames, 32);
    REQUIRE(std::find(frames, end, return_to_main) != end);
  }
  if (!inside) return;
  steps_left = steps_left - 1;
  if (steps_left != 0) return;
  inside = false;
  if (mode == "throw") throw 1;
  if (mode == "jump") siglongjmp(landing, 1);
}

// The first trap comes after popf, so none sees the stack pointer at odds with the CFI.
static inline __attribute__((always_inline)) void StartStepping() {
#ifdef __x86_64__
  asm volatile("pushf; orl $0x100, (%%rsp); popf" ::: "memory", "cc");
#endif
}

static void StopStepping(int, siginfo_t*, [[maybe_unused]] void* context) {
#ifdef __x86_64__
  static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_EFL] &= ~0x100;
#endif
}

static void (*volatile opaque_outer)() = step_outer;

KEEP void step_through() {
  StartStepping();
  inside = true;
  opaque_outer();
  inside = false;
  raise(SIGUSR1);
}

static void (*volatile opaque_through)() = step_through;

// True if the calls ended before the steps did.
KEEP bool step_round(long steps) {
  return_to_main = __builtin_return_address(0);
  steps_left = steps;
  if (sigsetjmp(landing, 0) != 0) return false;
  try {
    opaque_through();
    return true;
  } catch (int) {
    return false;
  }
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  mode = argv[1];
  void* loads_the_unwinder;
  backtrace(&loads_the_unwinder, 1);
  struct sigaction action = {};
  action.sa_handler = step_handler;
  action.sa_flags = SA_NODEFER;
  sigaction(SIGTRAP, &action, nullptr);
  action.sa_sigaction = StopStepping;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGUSR1, &action, nullptr);

  const bool leaves = mode == "throw" || mode == "jump";
  for (long steps = 1; !step_round(steps) || (!leaves && steps < 10); steps++) step_after();
  REQUIRE(CALLS(step_handler) > 10);
  STATE_VARYING(step_outer);
  STATE_VARYING(step_leaf);
  STATE_VARYING(step_handler);
  STATE_VARYING(step_in_handler);
  STATE_VARYING(step_after);
  return 0;
}
