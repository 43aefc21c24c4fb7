// Spending a known amount of CPU time in the function that says BURN.
#pragma once
#include <time.h>
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noinline, noipa))
#endif

static inline double cpu_seconds(void) {
  struct timespec t;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  return t.tv_sec + t.tv_nsec * 1e-9;
}

#define SPIN(count) \
  for (int spin = 0; spin < (count); spin++) __asm__ volatile("" : "+r"(spin))
#define BURN(seconds) \
  for (double burn_end = cpu_seconds() + (seconds); cpu_seconds() < burn_end;) SPIN(200000)
