// Faults in the first instruction of a function, which a tracer must move, and carries on: by a
// throw from the handler, by mending the page and resuming, and by a jump off an overflowed stack.
// Needs -fnon-call-exceptions.
#include <pthread.h>
#include <sys/mman.h>
#include <csetjmp>
#include <csignal>

#include "counted.h"

static int* page;
static sigjmp_buf landing;

COUNTED_LEAF(fault_cleanup)

struct Guard {
  ~Guard() { fault_cleanup(); }
};

// Its callers count it.
COUNTED(int, fault_read)(const int* from) { return *from * 3 + 1; }

COUNTED(int, fault_guarded)(const int* from) {
  COUNT(fault_guarded);
  const Guard guard;
  COUNT(fault_read);
  return fault_read(from);
}

// The handler for the fault is in the function that faults.
COUNTED(int, fault_catch_own)(const volatile int* from) {
  try {
    return *from;
  } catch (int number) {
    return -number;
  }
}

COUNTED(void, fault_throw)(int signo) {
  COUNT(fault_throw);
  throw signo;
}

COUNTED(void, fault_mend)(int) {
  COUNT(fault_mend);
  mprotect(page, 1, PROT_READ);
}

COUNTED(void, fault_escape)(int) {
  COUNT(fault_escape);
  siglongjmp(landing, 1);
}

KEEP long fault_descend(long depth) {
  const volatile long below = depth < 0 ? 0 : fault_descend(depth + 1);
  return below;
}

static void Handle(void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_NODEFER | SA_ONSTACK;
  sigaction(SIGSEGV, &action, nullptr);
}

static void* Overflow(void* unused) {
  static char alternate[1 << 16];
  const stack_t stack = {.ss_sp = alternate, .ss_flags = 0, .ss_size = sizeof alternate};
  REQUIRE(sigaltstack(&stack, nullptr) == 0);
  for (volatile int i = 0; i < 20; i = i + 1) {
    if (sigsetjmp(landing, 0) == 0) fault_descend(0);
    fault_cleanup();
  }
  return unused;
}

int main() {
  page = static_cast<int*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  Handle(fault_throw);
  int caught = 0;
  for (int i = 0; i < 200; i++) {
    try {
      fault_guarded(page);
    } catch (int) {
      caught++;
    }
    COUNT(fault_catch_own);
    REQUIRE(fault_catch_own(page) == -SIGSEGV);
  }
  REQUIRE(caught == 200 && CALLS(fault_cleanup) == 200);

  Handle(fault_mend);
  for (int i = 0; i < 200; i++) {
    mprotect(page, 1, PROT_NONE);
    REQUIRE(fault_guarded(page) == 1);
  }

  Handle(fault_escape);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 17);
  pthread_t id;
  REQUIRE(pthread_create(&id, &small, Overflow, nullptr) == 0);
  pthread_join(id, nullptr);

  STATE(fault_read);
  STATE(fault_guarded);
  STATE(fault_catch_own);
  STATE(fault_cleanup);
  STATE(fault_throw);
  STATE(fault_mend);
  STATE(fault_escape);
  return 0;
}
