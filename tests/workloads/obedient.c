// Prints "ready PID", and then obeys lines from stdin, saying "done N" after the Nth:
//   work N     calls obedient_step N times
//   nest       main > outer_part > (slow_part > inner_part, quick_part > inner_part); inner_part
//   load LIB   calls LIB's plugin_alpha 70 times
//   threads N  runs N threads, one after the other, which each call obedient_step 4096 times
//   clock      prints CLOCK_MONOTONIC
//   leak       loses 4321 bytes
//   run P      runs P in a child
// At the end of stdin it prints its counts, and exits with 4.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "burn.h"

static volatile long steps, parts;
KEEP void obedient_step(void) { steps++; }
KEEP void inner_part(void) { parts++; }
KEEP void slow_part(void) { inner_part(), usleep(300000), parts++; }
KEEP void quick_part(void) { inner_part(), parts++; }
KEEP void outer_part(void) { slow_part(), quick_part(), parts++; }

static void* step_in_thread(void* unused) {
  for (int i = 0; i < 4096; i++) obedient_step();
  return unused;
}

static void run_threads(long count) {
  for (pthread_t thread; count > 0; count--) {
    pthread_create(&thread, NULL, step_in_thread, NULL);
    pthread_join(thread, NULL);
  }
}

static void* volatile block;
KEEP void leak(void) { block = malloc(4321), block = NULL; }
KEEP void wipe_stack(void) {
  volatile char dead[16384];
  for (size_t i = 0; i < sizeof dead; i++) dead[i] = 0;
}

int main(void) {
  printf("ready %d\n", getpid()), fflush(stdout);
  char line[4096];
  for (int done = 1; fgets(line, sizeof line, stdin); done++) {
    line[strcspn(line, "\n")] = 0;
    if (!strncmp(line, "work ", 5)) {
      for (long left = atol(line + 5); left > 0; left--) obedient_step();
    } else if (!strcmp(line, "nest")) {
      outer_part(), inner_part();
    } else if (!strncmp(line, "load ", 5)) {
      void (*plugin)(long*) = (void (*)(long*))dlsym(dlopen(line + 5, RTLD_NOW), "plugin_alpha");
      for (long count = 0; count < 70;) plugin(&count);
    } else if (!strncmp(line, "threads ", 8)) {
      run_threads(atol(line + 8));
    } else if (!strcmp(line, "clock")) {
      struct timespec now;
      clock_gettime(CLOCK_MONOTONIC, &now);
      printf("clock %ld\n", (now.tv_sec * 1000000000L) + now.tv_nsec);
    } else if (!strcmp(line, "leak")) {
      leak(), wipe_stack();
    } else if (!strncmp(line, "run ", 4)) {
      if (fork() == 0) execl(line + 4, line + 4, NULL), _exit(1);
      wait(NULL);
    }
    printf("done %d\n", done), fflush(stdout);
  }
  printf("calls obedient_step %ld\n", steps);
  return 4;
}
