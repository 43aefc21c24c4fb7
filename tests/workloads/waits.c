// Waits with known causes, chosen by the argument.
//   chain   request waits on a pipe for relay, which waits on a semaphore for origin, which sleeps
//           for 200 ms.
//   brief   nap sleeps 2,000 times for 50 us.
//   parked  prints "ready" once park_in_poll waits for good on a thread of its own. Then, for each
//           line of input, which await_line waits for, it calls answer, which prints "ok".
//   leaf    prints "ready", and reads its input in a function that has no frame.
//   crowd   four threads burn 50 ms each, on one CPU.
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

static int ends[2];
static sem_t turn;

KEEP void* origin(void* unused) {
  pthread_setname_np(pthread_self(), "origin");
  usleep(200000);
  sem_post(&turn);
  return unused;
}

KEEP void* relay(void* unused) {
  pthread_setname_np(pthread_self(), "relay");
  sem_wait(&turn);
  return write(ends[1], "x", 1) == 1 ? unused : ends;
}

KEEP int request(void) {
  char byte = 0;
  return read(ends[0], &byte, 1) != 1;
}

KEEP int nap(void) { return usleep(50) != 0; }

KEEP void* park_in_poll(void* unused) {
  sem_post(&turn);
  return poll(0, 0, -1) == 0 ? unused : ends;
}

KEEP int await_line(void) {
  char line[4000];
  return read(0, line, sizeof line) > 0;
}

KEEP int answer(void) { return write(1, "ok\n", 3) != 3; }

KEEP void* crowd_in(void* unused) {
  BURN(0.05);
  return unused;
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "chain";
  pthread_t threads[4];
  int count = 0;
  int failed = pipe(ends) | sem_init(&turn, 0, 0);
  if (strcmp(mode, "chain") == 0) {
    failed |= pthread_create(&threads[count++], 0, relay, 0);
    failed |= pthread_create(&threads[count++], 0, origin, 0);
    failed |= request();
  } else if (strcmp(mode, "brief") == 0) {
    for (int i = 0; i < 2000; i++) failed |= nap();
  } else if (strcmp(mode, "parked") == 0) {
    failed |= pthread_create(&threads[0], 0, park_in_poll, 0) | sem_wait(&turn);
    failed |= write(1, "ready\n", 6) != 6;
    while (await_line()) failed |= answer();
  } else if (strcmp(mode, "leaf") == 0) {
    char byte = 0;
    failed |= write(1, "ready\n", 6) != 6;
    failed |= syscall(SYS_read, 0, &byte, 1) < 0;
  } else {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    failed |= sched_setaffinity(0, sizeof one, &one);
    while (count < 4) failed |= pthread_create(&threads[count++], 0, crowd_in, 0);
  }
  while (count > 0) failed |= pthread_join(threads[--count], 0);
  return failed;
}
