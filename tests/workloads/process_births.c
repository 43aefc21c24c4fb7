// Makes a process, or replaces this one, in the way that argv[1] names; see `ways`. Parent and
// child make calls at the same time where they can, so that a shared buffer would lose some.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "counted.h"

static char* again[] = {0, "execed", 0};
static char child_stack[1 << 17] __attribute__((aligned(16)));

COUNTED_LEAF(birth_in_parent)
COUNTED_LEAF(birth_in_child)
COUNTED_LEAF(birth_after_exec)

static void parent_work(void) {
  for (int i = 0; i < 100000; i++) birth_in_parent();
}

static int shared_child_work(void* unused) {
  for (int i = 0; i < 100000; i++) birth_in_child();
  return 0;
}

static int copied_child_work(void* unused) {
  shared_child_work(0);
  STATE(birth_in_child);
  _exit(0);
}

static void reap(long pid) {
  int status;
  REQUIRE(pid > 0 && waitpid(pid, &status, __WALL) == pid && status == 0);
}

static void work_beside(long pid) {
  if (pid == 0) copied_child_work(0);
  parent_work();
  reap(pid);
}

static void in_threads(void* (*body)(void*), int count) {
  pthread_t ids[4];
  for (int i = 0; i < count; i++) REQUIRE(pthread_create(&ids[i], 0, body, 0) == 0);
  parent_work();
  for (int i = 0; i < count; i++) pthread_join(ids[i], 0);
}

static void raw_fork(void) {
#ifdef SYS_fork
  work_beside(syscall(SYS_fork));
#endif
}

static void raw_clone(void) { work_beside(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)); }

static void clone_copy(void) {
  work_beside(clone(copied_child_work, child_stack + sizeof child_stack, 0, 0));
}

// The child has its parent's memory and thread pointer, and runs beside it.
static void clone_shared(void) {
  work_beside(clone(shared_child_work, child_stack + sizeof child_stack, CLONE_VM | SIGCHLD, 0));
}

static void* fork_once(void* unused) { return work_beside(fork()), unused; }
static void fork_in_threads(void) { in_threads(fork_once, 4); }

static void fork_in_handler(void) {
  signal(SIGUSR1, (void (*)(int))raw_clone);  // NOLINT(bugprone-signal-handler)
  raise(SIGUSR1);
}

static void fork_many(void) {
  for (int i = 0; i < 200; i++) {
    const pid_t pid = fork();
    if (pid > 0) continue;
    birth_in_child();
    STATE(birth_in_child);
    _exit(0);
  }
  for (int i = 0; i < 200; i++) REQUIRE(wait(0) > 0);
}

static void vfork_and_call(void) {
  for (volatile int i = 0; i < 4; i++) {
    const pid_t pid = vfork();
    if (pid == 0) {
      shared_child_work(0);
      if (i % 2) execv(again[0], again);
      _exit(0);
    }
    work_beside(pid);
  }
}

static void* spawn_some(void* unused) {
  for (int i = 0; i < 4; i++) {
    pid_t pid;
    REQUIRE(posix_spawn(&pid, "/no/such/program", 0, 0, again, environ) == ENOENT);
    REQUIRE(posix_spawn(&pid, again[0], 0, 0, again, environ) == 0);
    work_beside(pid);
  }
  return unused;
}

static void spawn_in_threads(void) { in_threads(spawn_some, 3); }

static void through_shell(void) {
  setenv("SELF", again[0], 1);
  REQUIRE(system("\"$SELF\" execed && exec \"$SELF\" execed") == 0);
}

static void* exec_now(void* unused) {
  parent_work();
  STATE(birth_in_parent);
  execv(again[0], again);
  _exit(1);
}

static void exec_in_thread(void) {
  pthread_t id;
  REQUIRE(pthread_create(&id, 0, exec_now, 0) == 0);
  for (;;) pause();
}

static void* exec_as_orphan(void* leader) {
  pthread_join((pthread_t)leader, 0);
  return exec_now(0);
}

static void exec_after_leader(void) {
  pthread_t id;
  REQUIRE(pthread_create(&id, 0, exec_as_orphan, (void*)pthread_self()) == 0);
  pthread_exit(0);
}

static void exec_descriptor(int fd) {
  STATE(birth_in_parent);
  fexecve(fd, again, environ);
  _exit(1);
}

static void exec_open_file(void) { exec_descriptor(open(again[0], O_RDONLY | O_CLOEXEC)); }

static void exec_memory_file(void) {
  const int copy = memfd_create("copy", MFD_CLOEXEC);
  REQUIRE(sendfile(copy, open(again[0], O_RDONLY), 0, 1 << 30) > 0);
  exec_descriptor(copy);
}

static void exec_raw(void) {
  STATE(birth_in_parent);
  syscall(SYS_execve, again[0], again, 0);
  _exit(1);
}

static void exec_failing(void) {
  for (int i = 0; i < 10; i++) {
    REQUIRE(execv("/no/such/program", again) == -1 && errno == ENOENT);
    REQUIRE(execv("/", again) == -1 && errno == EACCES);
    REQUIRE(syscall(SYS_execve, 1, again, environ) == -1 && errno == EFAULT);
    REQUIRE(fexecve(999, again, environ) == -1 && errno == EBADF);
    birth_in_parent();
  }
  exec_now(0);
}

#define WAY(name) {#name, name}
static const struct {
  const char* name;
  void (*run)(void);
} ways[] = {
    WAY(raw_fork),         WAY(raw_clone),        WAY(clone_copy),     WAY(clone_shared),
    WAY(fork_in_threads),  WAY(fork_in_handler),  WAY(fork_many),      WAY(vfork_and_call),
    WAY(spawn_in_threads), WAY(through_shell),    WAY(exec_in_thread), WAY(exec_after_leader),
    WAY(exec_open_file),   WAY(exec_memory_file), WAY(exec_raw),       WAY(exec_failing),
};

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  again[0] = argv[0];
  if (!strcmp(argv[1], "execed")) {
    for (int i = 0; i < 700; i++) birth_after_exec();
    STATE(birth_after_exec);
    return 0;
  }
  for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
    if (strcmp(argv[1], ways[i].name) != 0) continue;
    parent_work();
    ways[i].run();
    parent_work();
    STATE(birth_in_parent);
    STATE(birth_in_child);
    return 0;
  }
  return 2;
}
