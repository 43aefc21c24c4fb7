// Targets to attach to, once they print "ready". Each runs until its stdin closes.
//   storm   Two threads start threads as fast as they can; some of those stay, waiting.
//   relay   Each thread starts the next and ends; some leave a waiting thread behind.
//           In both, when stdin closes each waiting thread prints "burned TID" after 20 ms of CPU.
//   headless  The main thread has exited; another is in burn_survivor.
//   pair    "ready TID" names a thread that is in burn_chosen, and starts threads in burn_other.
//           With a library as argv[2], a third thread loads it later, and the named one calls it.
//   exec    After a line on stdin, a second thread execs argv[2] with the arguments after it.
//   brief   No attaching: 300 threads of 0.2 ms each, one after another.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

enum { MOST_WAITERS = 60 };
static atomic_int closed, waiters, finished;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static void (*_Atomic plugin)(double);
static char** arguments;

static pthread_t start(void* (*body)(void*)) {
  pthread_t id;
  while (pthread_create(&id, 0, body, 0) != 0) usleep(100);
  return id;
}
static void ready(void) { puts("ready"), fflush(stdout); }
static void await_close(void) {
  while (getchar() != EOF) continue;
  closed = 1;
}

static void* nothing(void* arg) { return arg; }
KEEP void* burn_waiter(void* arg) {
  pthread_rwlock_rdlock(&gate);
  BURN(0.02);
  printf("burned %d\n", gettid());
  finished++;
  return arg;
}

// Paced by the clock, so that waiters are born before, during and after the attach.
static void maybe_leave_waiter(void) {
  static atomic_long last_tick;
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  long tick = t.tv_nsec / 2000000;
  if (atomic_exchange(&last_tick, tick) == tick || waiters >= MOST_WAITERS) return;
  waiters++;
  start(burn_waiter);
}
static void* storm(void* arg) {
  while (!closed) pthread_join(start(nothing), 0), maybe_leave_waiter();
  return arg;
}
static void* relay(void* arg) {
  maybe_leave_waiter();
  if (!closed) pthread_detach(start(relay));
  return arg;
}
static void run_spawners(void* (*body)(void*), int count) {
  pthread_rwlock_wrlock(&gate);
  while (count--) start(body);
  ready();
  await_close();
  pthread_rwlock_unlock(&gate);
  while (finished < waiters) usleep(1000);
}

KEEP void* burn_survivor(void* arg) {
  while (!closed) SPIN(200000);
  return arg;
}
static void* headless(void* main_thread) {
  pthread_join(*(pthread_t*)main_thread, 0);
  start(burn_survivor);
  ready();
  await_close();
  return 0;
}

KEEP void* burn_other(void* arg) {
  BURN(0.01);
  return arg;
}
KEEP void* burn_chosen(void* arg) {
  printf("ready %d\n", gettid()), fflush(stdout);
  while (!closed) {
    BURN(0.01);
    if (plugin) plugin(0.01);
    pthread_join(start(burn_other), 0);
  }
  return arg;
}

static void* exec_later(void* arg) {
  ready();
  getchar();
  execv(arguments[2], arguments + 2);
  return arg;
}

KEEP void* burn_briefly(void* arg) {
  while (cpu_seconds() < 0.0002) SPIN(5000);
  return arg;
}

int main(int argc, char** argv) {
  static pthread_t self, other;
  const char* mode = argc > 1 ? argv[1] : "";
  arguments = argv;
  if (!strcmp(mode, "storm")) run_spawners(storm, 2);
  if (!strcmp(mode, "relay")) run_spawners(relay, 1);
  if (!strcmp(mode, "exec")) pthread_join(start(exec_later), 0);
  for (int i = 0; i < 300 && !strcmp(mode, "brief"); i++) pthread_join(start(burn_briefly), 0);
  if (!strcmp(mode, "headless")) {
    self = pthread_self();
    pthread_create(&other, 0, headless, &self);
    pthread_exit(0);
  }
  if (!strcmp(mode, "pair")) {
    other = start(burn_chosen);
    if (argc > 2 && getchar() != EOF) plugin = dlsym(dlopen(argv[2], RTLD_NOW), "burn_alpha");
    await_close();
    pthread_join(other, 0);
  }
  return 0;
}
