// Usage: two_integers COUNT [scattered]
// Hits one marker COUNT times, and prints the nanoseconds that each round took. Built with
// -DWITH_LTTNG it is an LTTng-UST tracepoint, and with -DWEFT_DISABLE the loop is empty.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "two_integers_lttng.h"
#define MARK(round, value) lttng_ust_tracepoint(bench, pair, round, value)
#else
#include <weft/mark.h>
#define MARK(round, value) WEFT_MARK(bench, pair, "round=%ld value=%d", round, value)
#endif

static double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

// The value is a request's size, say: 0 to 1023, in no order.
static __attribute__((noinline)) void scatter(long count) {
  unsigned long state = 1;
  for (long round = 0; round < count; ++round) {
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    __asm__ volatile("" : "+r"(state));
    MARK(round, (int)(state >> 54));
  }
}

// Unrolled, so that the loop's own branch hides little of a marker that is off.
static __attribute__((noinline)) void climb(long count) {
#pragma GCC unroll 8
  for (long round = 0; round < count; ++round) {
    __asm__ volatile("");
    MARK(round, (int)(round * 3));
  }
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const long count = strtol(argv[1], NULL, 10);
  const double start = now_ns();
  (argc > 2 ? scatter : climb)(count);
  printf("%f\n", (now_ns() - start) / (double)count);
  return 0;
}
