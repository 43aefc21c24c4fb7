// Prints "ready PID", and then obeys lines from stdin. After a line that starts with "TAG ", it
// prints "TAG done PID EVALUATED", where EVALUATED counts evaluations of a marker's argument.
//   work N      N times: calls alpha and beta, and passes shop:order, shop:refund and stock:level
//   burn X MS   spends that CPU time in burn_X, for X of a, b or c
//   thread MS   spends it in burn_c, in a new thread
//   brief N     runs N threads that end at once
//   load LIB    calls LIB's late_call, which passes plugin:late
//   fork        goes on in a child, which the parent awaits
//   daemon      goes on in a child, and the parent exits
//   exec        goes on in a new copy of the program
//   run CMD     runs CMD with sh
// With -DREFUSED it also has the USDT probe odd:probe, whose argument nothing can fetch.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../include/weft/mark.h"
#include "burn.h"

#ifdef PLUGIN
KEEP void late_call(void) { WEFT_MARK(plugin, late, ""); }
#else

static long evaluated;
static volatile long calls;

KEEP void alpha(void) { calls++; }
KEEP void beta(void) { calls += 2; }
KEEP void burn_a(double seconds) { BURN(seconds); }
KEEP void burn_b(double seconds) { BURN(seconds); }
KEEP void burn_c(double seconds) { BURN(seconds); }

KEEP void work(long count) {
  for (long i = 0; i < count; i++) {
    alpha(), beta();
    WEFT_MARK(shop, order, "id=%ld", evaluated++);
    WEFT_MARK(shop, refund, "");
    WEFT_COUNTER(stock, level, i);
  }
#ifdef REFUSED
  __asm__ volatile(
      "1: nop\n"
      ".pushsection .note.stapsdt, \"\", \"note\"\n"
      ".balign 4\n"
      ".4byte 8, 3f - 2f, 3\n"
      ".asciz \"stapsdt\"\n"
      "2: .8byte 1b, _.stapsdt.base, 0\n"
      ".asciz \"odd\", \"probe\", \"8@%nonsense\"\n"
      "3: .balign 4\n"
      ".popsection");
#endif
}

static void* burn_in_thread(void* milliseconds) {
  if (milliseconds) burn_c((long)milliseconds / 1000.0);
  return NULL;
}

static void run_thread(long milliseconds) {
  pthread_t thread;
  pthread_create(&thread, NULL, burn_in_thread, (void*)milliseconds);
  pthread_join(thread, NULL);
}

static void say_done(const char* tag) {
  printf("%s done %d %ld\n", tag, getpid(), evaluated), fflush(stdout);
}

int main(int argc, char** argv) {
  if (argc > 1) say_done(argv[1]);
  printf("ready %d\n", getpid()), fflush(stdout);
  for (char line[4096]; fgets(line, sizeof line, stdin);) {
    const char* tag = strtok(line, " \n");
    const char* verb = strtok(NULL, " \n");
    const char* rest = strtok(NULL, "\n");
    if (!strcmp(verb, "work")) {
      work(atol(rest));
    } else if (!strcmp(verb, "burn")) {
      (*rest == 'a' ? burn_a : *rest == 'b' ? burn_b : burn_c)(atol(rest + 1) / 1000.0);
    } else if (!strcmp(verb, "thread")) {
      run_thread(atol(rest));
    } else if (!strcmp(verb, "brief")) {
      for (long left = atol(rest); left > 0; left--) run_thread(0);
    } else if (!strcmp(verb, "load")) {
      ((void (*)(void))dlsym(dlopen(rest, RTLD_NOW), "late_call"))();
    } else if (!strcmp(verb, "fork")) {
      if (fork() != 0) return wait(NULL) < 0;
    } else if (!strcmp(verb, "daemon")) {
      const pid_t parent = getpid();
      if (fork() != 0) return 0;
      while (getppid() == parent) usleep(1000);
    } else if (!strcmp(verb, "exec")) {
      execl(argv[0], argv[0], tag, NULL);
    } else if (!strcmp(verb, "run") && system(rest) != 0) {
      return 1;
    }
    say_done(tag);
  }
  return 0;
}
#endif
