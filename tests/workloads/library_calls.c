// Calls the C library in ways that a wrapper round the call would upset, and states each count.
// Needs -fno-builtin, so that each call is made as written.
#define _GNU_SOURCE
#include <complex.h>
#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <string.h>
#include <sys/wait.h>

#include "counted.h"

enum { ROUNDS = 300 };
static jmp_buf landing;
static volatile double two = 2;

COUNTED(int, lib_compare)(const void* a, const void* b) {
  COUNT(lib_compare);
  return strcoll(a, b);
}

COUNTED(long, lib_tail)(const char* text) {
  COUNT(lib_tail);
  return strtol(text, 0, 10);
}

COUNTED(void, lib_leap)(void) {
  COUNT(lib_leap);
  longjmp(landing, 1);
}

static void one_round(int round) {
  // The first call of each passes through the lazy resolver with all its arguments live.
  char text[100];
  snprintf(text, sizeof text, "%d %d %d %d %d %.1f %.1Lf", round, 2, 3, 4, 5, two, 7.5L);
  REQUIRE(strstr(text, " 2 3 4 5 2.0 7.5") != 0);
  REQUIRE(lib_tail(text) == round);
  REQUIRE(ldexp(two, 3) == 16 && scalbnl(two, 2) == 8 && ldiv(round * 7 + 3, 7).rem == 3);
  REQUIRE(__imag__ conjl(1 + two * I) == -2);
  REQUIRE(chdir("/no/such/folder") == -1 && errno == ENOENT);

  char words[3][2] = {"c", "a", "b"};
  qsort(words, 3, 2, lib_compare);
  REQUIRE(words[0][0] == 'a' && words[2][0] == 'c');

  if (_setjmp(landing) == 0) lib_leap();

  // It looks at its return address to see who asks.
  REQUIRE(dlsym(RTLD_NEXT, "getppid") != 0);
}

int main(void) {
  for (int round = 0; round < ROUNDS; round++) one_round(round);
  const pid_t pid = vfork();
  if (pid == 0) _exit(0);
  REQUIRE(waitpid(pid, 0, 0) == pid);

  STATE(lib_compare);
  STATE(lib_tail);
  STATE(lib_leap);
  const char* each_round[] = {"snprintf", "strstr", "strtol", "ldexp",   "scalbnl", "ldiv",
                              "conjl",    "chdir",  "qsort",  "_setjmp", "longjmp", "dlsym"};
  for (int i = 0; i < 12; i++) dprintf(1, "calls %s %d\n", each_round[i], ROUNDS);
  dprintf(1, "calls strcoll %ld\ncalls vfork 1\ncalls waitpid 1\n", CALLS(lib_compare));
  return 0;
}
