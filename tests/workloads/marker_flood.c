/* Usage: marker_flood THREADS COUNT [signals | wait]
 * Each thread calls flood_step COUNT times, which fires flood:step with i from 0 on, ~i, and the
 * last i % 41 letters of LETTERS; then flood:pair with i and -i. With "signals", a fast timer's
 * handler fires flood:tick, and at the end "ticks N" is printed. With "wait", it prints "ready"
 * and reads a line before it starts. It prints "done" last. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <weft/mark.h>

static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMN";
static long count;
static long ticks;

__attribute__((noinline)) void flood_step(long i) {
  WEFT_MARK(flood, step, "i=%ld not=%ld text=%s", i, ~i, LETTERS + 40 - i % 41);
  WEFT_MARK(flood, pair, "i=%ld minus=%ld", i, -i);
}

static void on_tick(int number) {
  __atomic_fetch_add(&ticks, 1, __ATOMIC_RELAXED);
  // NOLINTNEXTLINE(bugprone-signal-handler): a marker calls nothing.
  WEFT_MARK(flood, tick, "signal=%d name=%.*s", number, 4, "ALRM and more");
}

static void* flood(void* unused) {
  for (long i = 0; i < count; ++i) flood_step(i);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  return unused;
}

int main(int argc, char** argv) {
  const int others = atoi(argv[1]) - 1;
  const char* mode = argc > 3 ? argv[3] : "";
  count = atol(argv[2]);
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (strcmp(mode, "wait") == 0) {
    puts("ready");
    getchar();
  }
  if (strcmp(mode, "signals") == 0) {
    signal(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  }
  pthread_t* threads = calloc(others + 1, sizeof *threads);
  for (int i = 0; i < others; ++i) pthread_create(&threads[i], NULL, flood, NULL);
  flood(NULL);
  for (int i = 0; i < others; ++i) pthread_join(threads[i], NULL);
  printf("ticks %ld\ndone\n", ticks);
  return 0;
}
