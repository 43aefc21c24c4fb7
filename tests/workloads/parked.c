// Threads in awkward places, for attaching to. It prints "ready PID", and then obeys lines from
// stdin, saying "done N" after the Nth:
//   wait        starts a thread in each kind of wait, which only the end of stdin may end
//   spin        starts threads that run tiny functions, and check what those return
//   count       starts one such thread, which at the end states its calls of tiny_divide
//   park        has a signal handler hold each of those, some on a stack of its own
//   unpark      lets them go on, and waits until each has
//   allocate    starts threads that allocate and free
//   churn LIB   starts threads that start threads, fork, spawn, take signals, and load LIB
//   gs          points %gs at its own data
// At the end of stdin it prints a line "fault: ..." for whatever went wrong, and then "sound".
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum { kSpinners = 8, kMostThreads = 64, kHour = 3600 };

static atomic_int ending, parked, interruptions;
static pthread_t threads[kMostThreads], spinners[kSpinners];
static atomic_long laps[kSpinners];
static int thread_count, end_pipe[2], end_socket[2], park_pipe[2];

static void check(int holds, const char* what) {
  if (!holds) printf("fault: %s, with errno %d\n", what, errno);
}

static pthread_t start(void* (*body)(void*), const void* argument) {
  pthread_create(&threads[thread_count], NULL, body, (void*)argument);
  return threads[thread_count++];
}

KEEP void* in_epoll(void* timeout) {
  struct epoll_event event = {.events = EPOLLIN};
  const int epoll = epoll_create1(EPOLL_CLOEXEC);
  epoll_ctl(epoll, EPOLL_CTL_ADD, end_pipe[0], &event);
  check(epoll_wait(epoll, &event, 1, timeout ? kHour * 1000 : -1) == 1 && ending, "epoll_wait");
  return NULL;
}

// By syscall(2), whose instruction weft moves.
KEEP void* in_futex(void* unused) {
  check(syscall(SYS_futex, &ending, FUTEX_WAIT, 0, NULL) == 0 && ending, "futex");
  return unused;
}

KEEP void* in_recv(void* unused) {
  const struct timeval limit = {.tv_sec = kHour};
  setsockopt(end_socket[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  char byte;
  check(recv(end_socket[0], &byte, 1, 0) == 1 && ending, "recv");
  return unused;
}

// These three end by SIGUSR2, which the last two have blocked outside their wait.
KEEP void* in_sleep(void* unused) {
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, NULL);
  check(nanosleep(&(struct timespec){.tv_sec = kHour}, NULL) == -1 && ending, "nanosleep");
  return unused;
}

KEEP void* in_sigsuspend(void* unused) {
  sigset_t set;
  sigemptyset(&set);
  check(sigsuspend(&set) == -1 && errno == EINTR && ending, "sigsuspend");
  pthread_sigmask(SIG_SETMASK, NULL, &set);
  check(sigismember(&set, SIGUSR2) && !sigismember(&set, SIGUSR1), "the mask after sigsuspend");
  return unused;
}

KEEP void* in_sigtimedwait(void* unused) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR2);
  check(sigtimedwait(&set, NULL, &(struct timespec){.tv_sec = kHour}) == SIGUSR2, "sigtimedwait");
  return unused;
}

// Short instructions and a slow one, so that a thread is mostly within what a patch covers.
KEEP unsigned long tiny_divide(unsigned long a, unsigned long b) { return (a / b) + b; }
KEEP unsigned long tiny_choice(unsigned long a, unsigned long b) { return a > b ? a % b : b - a; }

KEEP void* spin(void* lap) {
  if (((atomic_long*)lap - laps) % 2) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
  }
  for (unsigned long n = 1; !ending; n++, ++*(atomic_long*)lap) {
    check(tiny_divide(n * 7919, 7919) == n + 7919, "tiny_divide");
    check(tiny_choice((n * 13) + 5, 13) == 5, "tiny_choice");
  }
  return NULL;
}

static void* spin_and_count(void* lap) {
  spin(lap);
  printf("calls tiny_divide %ld\n", (long)*(atomic_long*)lap);
  return NULL;
}

KEEP void hold_in_handler(int number) {
  char byte;
  parked++;
  check(read(park_pipe[0], &byte, 1) == 1 && number == SIGUSR1, "read in a handler");
  parked--;
}

KEEP void count_interruption(int number) { interruptions += number == SIGUSR2; }

static void park(void) {
  for (int i = 0; i < kSpinners; i++) pthread_kill(spinners[i], SIGUSR1);
  while (parked < kSpinners) usleep(100);
}

static void unpark(void) {
  check(write(park_pipe[1], (char[kSpinners]){0}, kSpinners) == kSpinners, "write");
  while (parked > 0) usleep(100);
  for (int i = 0; i < kSpinners; i++) {
    for (const long lap = laps[i]; laps[i] < lap + 2;) usleep(100);
  }
}

KEEP void* allocate(void* unused) {
  for (size_t n = 0; !ending; n++) {
    const size_t size = 16 + (n * 4099 % 300000);
    char* volatile block = calloc(size, 1);
    check(block[size - 1] == 0, "calloc");
    block[size - 1] = 1;
    free(block);
  }
  return unused;
}

static void* give_back(void* argument) { return argument; }

KEEP void* churn_threads(void* token) {
  while (!ending) {
    pthread_t thread;
    void* result = NULL;
    check(pthread_create(&thread, NULL, give_back, token) == 0, "pthread_create");
    check(pthread_join(thread, &result) == 0 && result == token, "pthread_join");
  }
  return NULL;
}

KEEP void* churn_children(void* unused) {
  for (int n = 0, status; !ending; n++) {
    pid_t child = n % 2 ? fork() : -1;
    if (child == 0) _exit((int)tiny_divide(0, 7));
    if (child < 0)
      posix_spawnp(&child, "sh", NULL, NULL, (char*[]){"sh", "-c", "exit 7", NULL}, NULL);
    check(waitpid(child, &status, 0) == child && status == 7 << 8, "a child's status");
  }
  return unused;
}

KEEP void* churn_library(void* path) {
  while (!ending) {
    void* library = dlopen(path, RTLD_NOW);
    long count = 0;
    ((void (*)(long*))dlsym(library, "plugin_alpha"))(&count);
    check(count == 1 && dlclose(library) == 0, "the library");
  }
  return NULL;
}

// Each signal must end exactly one wait.
static sem_t woken;
KEEP void* churn_waits(void* unused) {
  sigset_t none;
  sigemptyset(&none);
  while (!ending) {
    const int before = interruptions;
    check(ppoll(NULL, 0, &(struct timespec){.tv_sec = 20}, &none) == -1, "a lost wake-up");
    check(interruptions > before, "a wait that ended with no signal");
    sem_post(&woken);
  }
  sem_post(&woken);
  return unused;
}

KEEP void* churn_signals(void* unused) {
  pthread_t waiter;
  pthread_create(&waiter, NULL, churn_waits, NULL);
  for (; !ending; sem_wait(&woken)) pthread_kill(waiter, SIGUSR2);
  pthread_kill(waiter, SIGUSR2);
  pthread_join(waiter, NULL);
  return unused;
}

static void obey(char* line, pthread_t* signalled) {
  if (!strcmp(line, "wait")) {
    start(in_epoll, NULL), start(in_epoll, "timed"), start(in_futex, NULL), start(in_recv, NULL);
    signalled[0] = start(in_sleep, NULL);
    signalled[1] = start(in_sigsuspend, NULL);
    signalled[2] = start(in_sigtimedwait, NULL);
  } else if (!strcmp(line, "spin")) {
    for (int i = 0; i < kSpinners; i++) spinners[i] = start(spin, &laps[i]);
    for (int i = 0; i < kSpinners; i++) {
      while (laps[i] == 0) usleep(100);
    }
  } else if (!strcmp(line, "count")) {
    start(spin_and_count, laps);
  } else if (!strcmp(line, "park")) {
    park();
  } else if (!strcmp(line, "unpark")) {
    unpark();
  } else if (!strcmp(line, "allocate")) {
    start(allocate, NULL), start(allocate, NULL);
  } else if (!strcmp(line, "gs")) {
#ifdef __x86_64__
    syscall(SYS_arch_prctl, 0x1001, &ending);
#endif
  } else if (!strncmp(line, "churn ", 6)) {
    start(churn_threads, "token"), start(churn_children, NULL), start(churn_signals, NULL);
    start(churn_library, strdup(line + 6));
  }
}

int main(void) {
  check(!pipe(end_pipe) && !pipe(park_pipe) && !socketpair(AF_UNIX, SOCK_STREAM, 0, end_socket),
        "pipe");
  sem_init(&woken, 0, 0);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = hold_in_handler, .sa_flags = SA_ONSTACK},
            NULL);
  sigaction(SIGUSR2, &(struct sigaction){.sa_handler = count_interruption}, NULL);
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &blocked, NULL);
  setvbuf(stdout, NULL, _IOLBF, 0);

  printf("ready %d\n", getpid());
  pthread_t signalled[3] = {0};
  char line[4096];
  for (int done = 1; fgets(line, sizeof line, stdin); done++) {
    line[strcspn(line, "\n")] = 0;
    obey(line, signalled);
    printf("done %d\n", done);
  }

  if (parked > 0) unpark();
  ending = 1;
  syscall(SYS_futex, &ending, FUTEX_WAKE, kMostThreads);
  check(write(end_pipe[1], "", 1) == 1 && write(end_socket[1], "", 1) == 1, "write");
  for (int i = 0; i < 3 && signalled[i]; i++) pthread_kill(signalled[i], SIGUSR2);
  for (int i = 0; i < thread_count; i++) pthread_join(threads[i], NULL);
  puts("sound");
  return 0;
}
