// Timer signals interrupt a loop of calls, and their handler makes calls too. argv[1] is one of:
//   plain      the handler returns
//   alternate  it runs on an alternate stack, which lies above the frames that it interrupts
//   nested     a second timer interrupts the handler too
//   threads    the signals land in threads that start and end all the time
//   jump       the handler leaves its alternate stack by siglongjmp
//   flood      each handler makes 3000 calls
// In the last two, storm_work may be cut off before it counts itself, or its event be overtaken.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "counted.h"

static timer_t timers[2];
static sigjmp_buf landing;
static int jumps, calls_in_handler = 3;
static long signals_wanted = 1500;

COUNTED_LEAF(storm_work)
COUNTED_LEAF(storm_in_handler)

// One shot at a time, so that the loop advances however slow the machine is.
static void arm(int which) {
  const struct itimerspec soon = {.it_value = {0, 15000 + CALLS(storm_in_handler) * 997 % 20000}};
  timer_settime(timers[which], 0, &soon, 0);
}

COUNTED(void, storm_handler)(int signo) {
  const long earlier = COUNT(storm_handler);
  for (int i = 0; i < calls_in_handler; i++) storm_in_handler();
  if (jumps) siglongjmp(landing, 1);
  if (earlier < signals_wanted) arm(signo == SIGUSR2);
}

static int storming(void) { return CALLS(storm_handler) < signals_wanted; }

static void mask_signals(int how) {
  sigset_t both;
  sigemptyset(&both);
  sigaddset(&both, SIGUSR1);
  sigaddset(&both, SIGUSR2);
  pthread_sigmask(how, &both, 0);
}

COUNTED(void*, storm_thread)(void* unused) {
  COUNT(storm_thread);
  mask_signals(SIG_UNBLOCK);
  for (int i = 0; i < 200; i++) storm_work();
  return unused;
}

static void storm_in_threads(void) {
  mask_signals(SIG_BLOCK);
  arm(0);
  while (storming()) {
    pthread_t ids[4];
    for (int i = 0; i < 4; i++) REQUIRE(pthread_create(&ids[i], 0, storm_thread, 0) == 0);
    for (int i = 0; i < 4; i++) pthread_join(ids[i], 0);
  }
}

COUNTED(void, storm_loop)(int timer_count) {
  COUNT(storm_loop);
  sigsetjmp(landing, 1);
  for (int i = 0; i < timer_count && storming(); i++) arm(i);
  while (storming()) storm_work();
  mask_signals(SIG_BLOCK);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const char* mode = argv[1];
  jumps = !strcmp(mode, "jump");
  if (!strcmp(mode, "flood")) calls_in_handler = 3000, signals_wanted = 200;
  if (!strcmp(mode, "nested")) calls_in_handler = 100;

  char alternate[1 << 16];
  const stack_t stack = {.ss_sp = alternate, .ss_size = sizeof alternate};
  if (jumps || !strcmp(mode, "alternate")) REQUIRE(sigaltstack(&stack, 0) == 0);
  for (int i = 0; i < 2; i++) {
    const struct sigaction action = {.sa_handler = storm_handler, .sa_flags = SA_ONSTACK};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = i ? SIGUSR2 : SIGUSR1};
    REQUIRE(sigaction(event.sigev_signo, &action, 0) == 0);
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timers[i]) == 0);
  }
  if (!strcmp(mode, "threads")) {
    storm_in_threads();
  } else {
    storm_loop(strcmp(mode, "nested") ? 1 : 2);
  }
  STATE(storm_loop);
  STATE_VARYING(storm_work);
  STATE_VARYING(storm_handler);
  STATE_VARYING(storm_in_handler);
  STATE_VARYING(storm_thread);
  return 0;
}
