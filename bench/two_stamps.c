// The floor for a traced call: reading the cycle counter twice. Prints as callbench does.
#include <stdio.h>
#include <time.h>

static double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return ((double)now.tv_sec * 1e9) + (double)now.tv_nsec;
}

int main(void) {
  enum { kPairs = 5000000 };
  const double start = now_ns();
#ifdef __x86_64__
  for (int i = 0; i < kPairs; i++) __asm__ volatile("rdtsc; rdtsc" : : : "rax", "rdx");
#endif
  // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.*): glibc has no fprintf_s.
  fprintf(stderr, "ns_per_call %.2f\n", (now_ns() - start) / kPairs);
  return 0;
}
