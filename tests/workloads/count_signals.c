// Prints "ready PID", and then the name of each TERM, INT or HUP that it gets, until stdin closes.
// Then it spends 0.1 s in shutdown_work and exits with 3. With an argument it first leaves its
// process group: "group" or "session".
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

static void report(int signo) {
  const char* name = signo == SIGTERM ? "TERM\n" : signo == SIGINT ? "INT\n" : "HUP\n";
  if (write(1, name, strlen(name)) < 0) _exit(1);
}

KEEP void shutdown_work(void) { BURN(0.1); }

int main(int argc, char** argv) {
  if (argc > 1 && (strcmp(argv[1], "session") == 0 ? setsid() : setpgid(0, 0)) < 0) return 1;
  signal(SIGTERM, report), signal(SIGINT, report), signal(SIGHUP, report);
  printf("ready %d\n", getpid()), fflush(stdout);
  while (getchar() != EOF) continue;
  shutdown_work();
  return 3;
}
